# SPDX-License-Identifier: GPL-2.0-only
"""The checks of `xts-aesni doctor`.  Each file here has a check() that yields their results."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import NamedTuple


class Result(str, Enum):
    OK = "ok"
    PROBLEM = "problem"
    UNKNOWN = "unknown"

    __str__ = str.__str__


class Check(NamedTuple):
    check: str
    subject: str | None  # a kernel release, a device or a volume
    result: Result
    detail: str
    remedy: str | None = None


def read(path: str | Path) -> str:
    """A file's text, or nothing where the machine lacks the feature that the file describes."""
    try:
        return Path(path).read_text(errors="replace").strip()
    except FileNotFoundError:
        return ""
