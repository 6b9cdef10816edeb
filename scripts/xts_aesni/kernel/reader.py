# SPDX-License-Identifier: GPL-2.0-only
"""Read a disk past the page cache, or a file, in bounded time.

No signal ends a read from a stalled disk, and its process cannot even exit.  So another process
reads for us, which we can leave behind.
"""

from __future__ import annotations

import errno
import functools
import mmap
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from .. import output, system
from ..errors import Error
from . import waiting
from .blocks import Block

BLOCK = 4096  # a multiple of every sector size
LARGEST = 1 << 20
PROGRAM = Path(__file__).with_name("reader_process.py")
NOT_THE_DISKS_FAULT = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EINVAL, errno.ENOMEM)


class Failing(Error):
    def __init__(self) -> None:
        super().__init__("its disk is failing, and answers reads with I/O errors: see `dmesg`")


class Reader:
    def __init__(self, path: Path | str) -> None:
        self.path = path
        self.io_errors = 0
        self._lost_seconds = 0.0
        self._slow = False

    def read(self, offset: int, size: int, patient: bool = True) -> bytes | None:
        """None after an I/O error or a failed integrity check.  Raises Stalled or Failing."""
        (link, buffer), started = _process(), time.monotonic()
        with open(os.open(self.path, os.O_PATH), "rb", 0) as place:
            socket.send_fds(link, [b"%d %d" % (offset, size)], [place.fileno()])
        try:
            status = _answer(link, waiting.UNREMARKED)
            if status is None and patient:
                self._remark()
                status = _answer(link, max(waiting.limit - waiting.UNREMARKED, 0.01))
            if status is None:
                raise waiting.Stalled
        except BaseException:
            link.close()  # so it ends when the disk answers
            _process.cache_clear()
            raise
        if status in NOT_THE_DISKS_FAULT:
            raise OSError(status, os.strerror(status), str(self.path))
        if status not in (0, errno.EILSEQ):
            # A dying disk can take seconds over each error.
            self.io_errors += 1
            self._lost_seconds += time.monotonic() - started
            if self._lost_seconds > waiting.limit:
                raise Failing
        return None if status else buffer[:size]

    def _remark(self) -> None:
        if not self._slow:
            name = Block(os.path.basename(self.path)).attribute("dm/name") or self.path
            output.note(f"{name}: slow to answer; waiting up to {waiting.limit:g} s")
        self._slow = True


def _answer(link: socket.socket, seconds: float | None) -> int | None:
    link.settimeout(seconds)
    with suppress(socket.timeout):
        if answer := link.recv(1):
            return answer[0]
        raise Error("the process that reads the disk has died: see `dmesg`, and run this again")
    return None


@functools.cache
def _process() -> tuple[socket.socket, mmap.mmap]:
    """Where it takes requests, and where it puts the data."""
    link, other_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with other_end, open(os.memfd_create("xts-aesni-reader"), "r+b") as memory:
        memory.truncate(LARGEST)
        buffer = mmap.mmap(memory.fileno(), LARGEST)
        system.detach(PROGRAM, stdin=other_end, stdout=memory)
    _answer(link, None)  # its start is not the disk's time
    return link, buffer
