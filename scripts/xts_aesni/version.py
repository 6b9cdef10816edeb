# SPDX-License-Identifier: GPL-2.0-only
"""The versions of this command, of the loaded module and of the kernel."""

from __future__ import annotations

import os
from pathlib import Path

from . import files

COMMAND = "1.2.1"  # as in xts_aesni.c
MODULE = Path("/sys/module/xts_aesni")


def describe() -> dict[str, str | None]:
    """After an upgrade, the module keeps its old version until it is loaded again."""
    module = files.text(MODULE / "version") or None
    return {"command": COMMAND, "module": module, "kernel": os.uname().release}


def text() -> str:
    command, module, kernel = describe().values()
    return f"xts-aesni {command} (module {module or 'not loaded'}, Linux {kernel})"
