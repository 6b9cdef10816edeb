# SPDX-License-Identifier: GPL-2.0-only
"""The checks of `xts-aesni doctor`.  Each file here has a check() that yields their results."""

from __future__ import annotations

from typing import NamedTuple

OK, PROBLEM, UNKNOWN = "ok", "problem", "unknown"


class Check(NamedTuple):
    check: str
    subject: str | None  # a kernel release, a device or a volume
    result: str
    detail: str
    remedy: str | None = None
