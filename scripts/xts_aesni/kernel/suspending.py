# SPDX-License-Identifier: GPL-2.0-only
"""Find a program that is in the middle of suspending a mapping, or of swapping its table.

Until that is done, the device mapper shows the mapping as live and its new table nowhere, and it
can take as long as the file system needs to write out its cache.  But /proc shows the system call.
"""

from __future__ import annotations

import os
from contextlib import suppress
from glob import iglob
from pathlib import Path

from ..libc import Call
from . import mapper

REQUEST_MASK = 0xFFFFFFFF  # the kernel ignores the rest of the register


def find(device: mapper.Device) -> str | None:
    """Such as "cryptsetup (process 812)".  Sees only those asleep, in our PID namespace."""
    for process in iglob("/proc/[0-9]*"):
        with suppress(OSError):  # it has exited, or we may not look
            os.readlink(f"{process}/exe")  # fails for the kernel's threads, several per volume
            for thread in os.listdir(f"{process}/task"):
                if _is_suspending(f"{process}/task/{thread}", device):
                    command = os.fsdecode(Path(process, "comm").read_bytes()).strip()
                    return f"{command} (process {os.path.basename(process)})"
    return None


def _is_suspending(thread: str, device: mapper.Device) -> bool:
    with open(f"{thread}/syscall", "rb", buffering=0) as file:
        call, *arguments = file.read(256).split()
    if call != b"%d" % Call.IOCTL:
        return False
    _descriptor, request, address = (int(word, 16) for word in arguments[:3])
    if request & REQUEST_MASK != mapper.IOCTL | mapper.Command.RESUME:  # which also suspends
        return False
    # Only the request's header, which says what device is meant, and holds no key.
    with open(f"{thread}/mem", "rb", buffering=0) as memory:
        header = os.pread(memory.fileno(), mapper.HEADER.size, address)
    return len(header) == mapper.HEADER.size and mapper.addresses(header, device)
