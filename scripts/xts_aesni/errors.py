# SPDX-License-Identifier: GPL-2.0-only
"""Exit codes, and the failure that a user sees as one line."""

import errno
import os
from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FINDING = 1  # the verb did its work, and found a mismatch or a problem
    ERROR = 2  # it could not do its work, bad usage included
    UNKNOWN = 3  # the kernel would not tell
    INTERRUPTED = 130


def worst(codes: Iterable[Exit]) -> Exit:
    return min(codes, key=[Exit.ERROR, Exit.FINDING, Exit.UNKNOWN, Exit.OK].index, default=Exit.OK)


class Error(Exception):
    """Says what went wrong and what to do about it: "no such volume: list them with ..."."""

    def __init__(self, message: str, code: Exit = Exit.ERROR) -> None:
        super().__init__(message)
        self.code = code


class Unavailable(Error):
    """Something is missing that a verb may be able to do without."""


def explain(error: Exception) -> str:
    """As one line.  Of a failed system call, with what to do where that can be known."""
    if not isinstance(error, OSError):
        return str(error)
    cause = error.strerror or str(error)
    line = f"{error.filename}: {cause}" if error.filename else cause
    if error.errno in (errno.EPERM, errno.EACCES):
        if os.geteuid() != 0:
            return f"{line}: check its permissions, or run this with sudo"
        return f"{line}: root needs all its capabilities for this, outside any container"
    if error.filename == "/dev/mapper/control" and error.errno in (errno.ENOENT, errno.ENODEV):
        return f"{line}: run `sudo modprobe dm_mod`"
    return line if error.filename else f"a system call failed ({cause}): see `dmesg`"
