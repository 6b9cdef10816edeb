# SPDX-License-Identifier: GPL-2.0-only
"""A block device in memory, as large as a volume, that holds one piece of it at a time."""

import errno
import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from ..errors import Error

LOOP_CTL_GET_FREE = 0x4C82
LOOP_CONFIGURE = 0x4C0A
LO_FLAGS_READ_ONLY = 1
LO_FLAGS_AUTOCLEAR = 4
CONFIG = struct.Struct("=I56xI240x")  # loop_config: the file, and info.lo_flags


class Snapshot(NamedTuple):
    device: str  # MAJOR:MINOR
    memory: int
    size: int

    def hold(self, offset: int, data: bytes) -> None:
        os.ftruncate(self.memory, 0)
        os.ftruncate(self.memory, self.size)
        os.pwrite(self.memory, data, offset)


@contextmanager
def create(size: int) -> Iterator[Snapshot]:
    """The kernel detaches the loop device when its last user has gone, even after a kill."""
    with ExitStack() as stack:
        memory = os.memfd_create("xts-aesni")
        stack.callback(os.close, memory)
        os.ftruncate(memory, size)
        try:
            control = stack.enter_context(open("/dev/loop-control", "rb"))
        except OSError as error:
            raise Error("this needs loop devices: run `sudo modprobe loop`") from error
        config = CONFIG.pack(memory, LO_FLAGS_READ_ONLY | LO_FLAGS_AUTOCLEAR)
        while True:
            with open(f"/dev/loop{fcntl.ioctl(control, LOOP_CTL_GET_FREE)}", "rb") as loop:
                try:
                    fcntl.ioctl(loop, LOOP_CONFIGURE, config)
                except OSError as error:
                    if error.errno == errno.EBUSY:  # somebody else took it first
                        continue
                    raise
                number = os.fstat(loop.fileno()).st_rdev
                yield Snapshot(f"{os.major(number)}:{os.minor(number)}", memory, size)
                return
