# SPDX-License-Identifier: GPL-2.0-only
"""The versions of this command, of the loaded module and of the kernel."""

from __future__ import annotations

import os
from pathlib import Path

COMMAND = "1.2.0"  # as in xts_aesni.c
LOADED = Path("/sys/module/xts_aesni/version")


def describe() -> dict[str, str | None]:
    """After an upgrade, the module keeps its old version until it is loaded again."""
    module = LOADED.read_text().strip() if LOADED.exists() else None
    return {"command": COMMAND, "module": module, "kernel": os.uname().release}


def text() -> str:
    found = describe()
    module = found["module"] or "not loaded"
    return f"xts-aesni {COMMAND} (module {module}, Linux {found['kernel']})"
