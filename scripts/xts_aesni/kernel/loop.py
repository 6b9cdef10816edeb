# SPDX-License-Identifier: GPL-2.0-only
"""Loop devices (linux/loop.h), which the kernel detaches after their last user, even on a kill."""

import errno
import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import Error

CONTROL = "/dev/loop-control"
LOOP_CTL_GET_FREE = 0x4C82
LOOP_CONFIGURE = 0x4C0A
LO_FLAGS_READ_ONLY = 1
LO_FLAGS_AUTOCLEAR = 4
LO_FLAGS_DIRECT_IO = 16
BLOCK_SIZE = 512

# loop_config: fd, block_size, and of its info lo_offset, lo_sizelimit, lo_flags and lo_file_name
CONFIG = struct.Struct("=II24xQQ12xI63s177x")


@contextmanager
def attached(
    file: int, *, read_only: bool, offset: int = 0, size: int = 0, direct: bool = False
) -> Iterator[int]:
    """A descriptor of a new loop device on an open file, or on `size` bytes of it from `offset`.

    `direct` asks to bypass the file's cache, which the kernel does where the file system can.
    """
    flags = LO_FLAGS_AUTOCLEAR
    flags |= LO_FLAGS_READ_ONLY if read_only else 0
    flags |= LO_FLAGS_DIRECT_IO if direct else 0
    name = os.readlink(b"/proc/self/fd/%d" % file)
    device = _configure(CONFIG.pack(file, BLOCK_SIZE, offset, size, flags, name), read_only)
    try:
        yield device
    finally:
        os.close(device)


def _configure(config: bytes, read_only: bool) -> int:
    if not os.path.exists(CONTROL):
        raise Error("this needs loop devices: run `sudo modprobe loop`")
    with open(CONTROL, "rb") as control:
        while True:
            node = f"/dev/loop{fcntl.ioctl(control, LOOP_CTL_GET_FREE)}"
            device = os.open(node, os.O_RDONLY if read_only else os.O_RDWR)
            try:
                fcntl.ioctl(device, LOOP_CONFIGURE, config)
                return device
            except OSError as error:
                os.close(device)
                if error.errno != errno.EBUSY:  # or else somebody took it first
                    raise
