# SPDX-License-Identifier: GPL-2.0-only
"""Read a block device past the page cache, in bounded time.

No signal ends a read from a stalled disk, and its process cannot even exit.  So another process
reads for us.  It has no key, lock or terminal of ours, and we can leave it behind.
"""

from __future__ import annotations

import errno
import functools
import mmap
import os
import select
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

from .. import output
from ..errors import Error
from . import waiting
from .blocks import Block

BLOCK = 4096  # a multiple of every sector size
LARGEST = 1 << 20
NOT_THE_DISKS_FAULT = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EINVAL, errno.ENOMEM)


class Failing(Error):
    def __init__(self) -> None:
        super().__init__("its disk is failing, and answers reads with I/O errors: see `dmesg`")


class Reader:
    def __init__(self, node: str) -> None:
        self.node = node
        self.io_errors = 0
        self._lost_seconds = 0.0
        self._slow = False

    def read(self, offset: int, size: int, seconds: float | None = None) -> bytes | None:
        """None after an I/O error or a failed integrity check.  Raises Stalled or Failing."""
        process, started = _process(), time.monotonic()
        with nullcontext() if seconds else waiting.alarm(waiting.UNREMARKED, self._remark):
            status = process.ask(f"{self.node} {offset} {size}", seconds or waiting.limit)
        if status == 0:
            return process.buffer[:size]
        if status in NOT_THE_DISKS_FAULT:
            raise OSError(status, os.strerror(status), self.node)
        if status != errno.EILSEQ:
            # A dying disk can take seconds over each error.
            self.io_errors += 1
            self._lost_seconds += time.monotonic() - started
            if self._lost_seconds > waiting.limit:
                raise Failing
        return None

    def _remark(self, *_: object) -> None:
        if not self._slow:
            name = Block(self.node.removeprefix("/dev/")).familiar_name
            output.note(f"{name}: slow to answer; waiting up to {waiting.limit:g} s")
        self._slow = True


def require_answer(path: Path) -> None:
    """Before a library or a program reads a disk, as that would wait for a stalled one for ever."""
    if path.is_block_device():
        Reader(os.path.realpath(path)).read(0, BLOCK)


class _Process:
    def __init__(self) -> None:
        program = str(Path(__file__).absolute().with_name("reader_process.py"))
        with open(os.memfd_create("xts-aesni-reader"), "r+b") as memory:
            memory.truncate(LARGEST)
            self.buffer = mmap.mmap(memory.fileno(), LARGEST)
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-S", program, str(memory.fileno())],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pass_fds=[memory.fileno()],
                cwd="/",
                start_new_session=True,
            )
        assert self._child.stdin and self._child.stdout
        self._requests, self._answers = self._child.stdin, self._child.stdout
        self._answer()  # its start is not the disk's time

    def ask(self, request: str, seconds: float) -> int:
        try:
            self._requests.write(f"{request}\n".encode())
            if not select.select([self._answers], [], [], seconds)[0]:
                raise waiting.Stalled
            return self._answer()
        except BaseException:
            self._child.kill()  # which takes effect when the disk answers
            _process.cache_clear()
            raise

    def _answer(self) -> int:
        if answer := self._answers.read(1):
            return answer[0]
        raise Error("the process that reads the disk has died: see `dmesg`, and run this again")


@functools.cache
def _process() -> _Process:
    return _Process()


os.register_at_fork(after_in_child=_process.cache_clear)
