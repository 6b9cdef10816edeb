# SPDX-License-Identifier: GPL-2.0-only
"""Ways to watch and change a guest that do not use the command."""

import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

PATIENCE = 300


def sh(script, stdin=""):
    done = subprocess.run(script, shell=True, input=stdin, stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0, script
    return done.stdout


def wait_until(condition, child=None, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert not (child and child.has_ended()), child.finish()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def priorities(text=None):
    """Read without the command's own parser."""
    pattern = r"name +: xts\(aes\)\ndriver +: (.*)\nmodule.*\npriority +: (\d+)"
    found = re.findall(pattern, text or Path("/proc/crypto").read_text())
    return {name: int(priority) for name, priority in found}


def winner(text=None):
    ranks = priorities(text)
    return max(ranks, key=ranks.get)


def devices():
    """The mappings, loop devices and RAM disks that exist."""
    blocks = Path("/sys/block")
    return [*blocks.glob("dm-*"), *blocks.glob("loop*/loop"), *blocks.glob("ram*")]


def is_loaded(module):
    return Path("/sys/module", module, "initstate").exists()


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
