# SPDX-License-Identifier: GPL-2.0-only
"""The process that reads for reader.py, into the memory file that is its standard output.

A request is "OFFSET SIZE" with a descriptor, and the answer a byte: 0 or an error number.
"""

import errno
import mmap
import os
import socket
import stat


def read(place: int, offset: int, buffer: memoryview) -> int:
    uncached = os.O_DIRECT if stat.S_ISBLK(os.fstat(place).st_mode) else 0
    try:
        with open(os.open(f"/proc/self/fd/{place}", os.O_RDONLY | uncached), "rb", 0) as disk:
            return 0 if os.preadv(disk.fileno(), [buffer], offset) == len(buffer) else errno.EIO
    except OSError as error:
        return error.errno or errno.EIO
    finally:
        os.close(place)


if __name__ == "__main__":
    link, memory, status = socket.socket(fileno=0), memoryview(mmap.mmap(1, 0)), 0
    while link.send(bytes([status])) and (request := socket.recv_fds(link, 64, 1))[0]:
        offset, size = map(int, request[0].split())
        status = read(request[1][0], offset, memory[:size])
