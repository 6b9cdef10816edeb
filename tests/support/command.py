# SPDX-License-Identifier: GPL-2.0-only
"""Run xts-aesni in this process or in a fork of it: Python takes seconds to start when emulated."""

import fcntl
import io
import json
import os
import signal
import sys
import termios
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import NamedTuple

from xts_aesni import cli, signals
from xts_aesni.kernel import journal, reader

# A fork stands for a new command, which has processes of its own.
os.register_at_fork(after_in_child=journal._guard.cache_clear)
os.register_at_fork(after_in_child=reader._process.cache_clear)


class Finished(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        """The verb's own fields."""
        return {name: value for name, value in json.loads(self.out).items() if name != "versions"}

    def volume(self, name):
        return next(volume for volume in self.json["volumes"] if volume["name"] == name)

    def refused(self, *words):
        assert (self.code, self.out) == (2, ""), self
        assert self.err.count("\n") == 1, self.err
        for word in words:
            assert word in self.err


def command(*argv):
    handlers = {number: signal.getsignal(number) for number in signals.STOPS}
    try:
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            code = cli.main([str(word) for word in argv])
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return Finished(code, out.getvalue(), err.getvalue())


def fork(argv, prepare):
    """Returns the id of a child that calls prepare, and then the command."""
    if pid := os.fork():
        return pid
    code = 99
    try:
        prepare()
        code = cli.main([str(word) for word in argv])
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


class Child:
    """The command at work in a session of its own, with its output in pipes."""

    def __init__(self, *argv, env=(), prepare=lambda: None):
        (out, out_end), (err, err_end) = os.pipe(), os.pipe()

        def detach():
            os.dup2(out_end, 1)
            os.dup2(err_end, 2)
            os.closerange(3, 1024)  # the test's own locks and devices
            sys.stdout, sys.stderr = open(1, "w"), open(2, "w", buffering=1)
            os.setsid()
            os.environ.update(env)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            prepare()

        cli.build_parser(argv[0])  # import the verb once, for all the forks
        self.pid = fork(argv, detach)
        os.close(out_end)
        os.close(err_end)
        self.stdout, self.stderr = open(out), open(err)

    def send_signal(self, number):
        os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def has_ended(self):
        return bool(os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))

    def finish(self):
        with self.stdout, self.stderr, ThreadPoolExecutor() as pool:
            out, err = pool.map(lambda pipe: pipe.read(), (self.stdout, self.stderr))
        return Finished(exit_code(self.pid), out, err)


def forked(*argv, **options):
    return Child(*argv, **options).finish()


def at_terminal(argv, answers):
    """Run it on a terminal, and type each answer once its prompt has appeared.

    The outcome's `err` is what the terminal showed.  Standard output is thrown away.
    """
    keyboard, terminal = os.openpty()

    def attach():
        signal.alarm(300)
        os.setsid()
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        os.dup2(terminal, 0)
        sys.stdout, sys.stderr = io.StringIO(), open(terminal, "w", buffering=1)

    child = fork(argv, attach)
    os.close(terminal)
    shown, waiting = b"", dict(answers)
    with open(keyboard, "r+b", 0) as line, suppress(OSError):  # until the child closes its end
        while piece := line.read(4096):
            shown += piece
            for prompt in [prompt for prompt in waiting if prompt.encode() in shown]:
                line.write(waiting.pop(prompt) + b"\n")
    assert not waiting, shown
    return Finished(exit_code(child), "", shown.decode())
