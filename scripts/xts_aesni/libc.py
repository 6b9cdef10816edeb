# SPDX-License-Identifier: GPL-2.0-only
"""The x86-64 system calls that we need and Python lacks."""

from __future__ import annotations

import ctypes
import os
from enum import IntEnum

_libc = ctypes.CDLL(None, use_errno=True)


class Call(IntEnum):
    IOCTL = 16
    MLOCKALL = 151
    MUNLOCKALL = 152
    PRCTL = 157
    KEYCTL = 250
    PERF_EVENT_OPEN = 298
    FSOPEN = 430
    FSCONFIG = 431
    FSMOUNT = 432


def syscall(call: Call, *args: int | bytes) -> int:
    words = (ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in (call, *args))
    result: int = _libc.syscall(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), call.name.lower())
    return result
