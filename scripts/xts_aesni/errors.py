# SPDX-License-Identifier: GPL-2.0-only
"""Exit codes, and the failure that a user sees as one line."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FINDING = 1  # the verb did its work, and found a mismatch or something to mend
    ERROR = 2  # it could not do its work, bad usage included
    UNKNOWN = 3  # the kernel would not tell
    INTERRUPTED = 130


class Error(Exception):
    """Says what went wrong and what to do about it: "no such volume: list them with ..."."""

    def __init__(self, message: str, code: Exit = Exit.ERROR) -> None:
        super().__init__(message)
        self.code = code


class Unavailable(Error):
    """Something is missing that a verb may be able to do without."""
