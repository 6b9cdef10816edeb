# SPDX-License-Identifier: GPL-2.0-only
"""The process that reads for reader.py, into the memory file that its argument names.

A request is a line, "NODE OFFSET SIZE", and the answer a byte: 0 or an error number.
"""

import errno
import mmap
import os
import sys


def serve(buffer: memoryview) -> None:
    os.write(1, bytes(1))  # ready
    for line in sys.stdin.buffer:
        node, offset, size = line.split()
        os.write(1, bytes([read(node, int(offset), buffer[: int(size)])]))


def read(node: bytes, offset: int, buffer: memoryview) -> int:
    try:
        with open(os.open(node, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as device:
            done = os.preadv(device.fileno(), [buffer], offset)
    except OSError as error:
        return error.errno or errno.EIO
    return 0 if done == len(buffer) else errno.EIO


if __name__ == "__main__":
    serve(memoryview(mmap.mmap(int(sys.argv[1]), 0)))
