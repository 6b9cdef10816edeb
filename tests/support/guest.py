# SPDX-License-Identifier: GPL-2.0-only
"""What the guest tests of compare, report and their module have in common."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

from xts_aesni import cli

PATIENCE = 600



def sh(script):
    return subprocess.run(script, shell=True, check=True, stdout=PIPE, text=True).stdout


def start(*args, env=os.environ, prepare=lambda: None):
    """Run the command in a fork of this process: Python takes seconds to start when emulated."""

    def child():
        os.closerange(3, 1024)  # Popen waits for one of these to close
        os.setsid()
        os.environ.update(env)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        sys.stdout, sys.stderr = (open(fd, "w") for fd in (1, 2))
        prepare()
        os._exit(cli.main([str(arg) for arg in args]))

    cli.build_parser(args[0])  # import the verb once, for all the forks
    return subprocess.Popen(["false"], preexec_fn=child, stdout=PIPE, stderr=PIPE, text=True)


def finish(process):
    stdout, stderr = process.communicate(timeout=PATIENCE)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def command(*args, **options):
    return finish(start(*args, **options))


def wait_until(condition, process=None, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process is None or process.poll() is None, finish(process)
        assert time.monotonic() < deadline
        time.sleep(0.1)


def priorities(text=None):
    """Read without the command's own parser."""
    pattern = r"name +: xts\(aes\)\ndriver +: (.*)\nmodule.*\npriority +: (\d+)"
    found = re.findall(pattern, text or Path("/proc/crypto").read_text())
    return {name: int(priority) for name, priority in found}


def winner(text=None):
    ranks = priorities(text)
    return max(ranks, key=ranks.get)


def is_loaded(module):
    return Path("/sys/module", module, "initstate").exists()


def assert_refused(result, *words):
    assert (result.returncode, result.stdout) == (2, ""), result
    assert result.stderr.count("\n") == 1, result.stderr
    assert all(word in result.stderr for word in words), result.stderr


def stand_in(folder, program, script):
    """An environment in which the script runs in place of the program."""
    (folder / program).write_text(f"#!/bin/sh\n{script}\n")
    (folder / program).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


@contextmanager
def forbidden(module):
    rule = Path(f"/etc/modprobe.d/forbid-{module}.conf")
    rule.parent.mkdir(exist_ok=True)
    if is_loaded(module):
        sh(f"rmmod {module}")
    rule.write_text(f"install {module} /bin/false\n")
    try:
        yield
    finally:
        rule.unlink()
