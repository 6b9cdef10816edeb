# SPDX-License-Identifier: GPL-2.0-only
"""Our module: the copies that are installed and loaded, and whether the owner lets it load."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .. import files, system, version

NAME, LOADED = version.MODULE.name, version.MODULE
EFIVARS = Path("/sys/firmware/efi/efivars")


def info(field: str, release: str | None = None) -> str | None:
    """A field of the copy that is installed for a kernel; None if it has no copy."""
    release = release or os.uname().release
    result = system.run("modinfo", "-k", release, "-F", field, NAME, check=False)
    return result.stdout.strip() if result.returncode == 0 else None


def parameter(name: str) -> str:
    """Empty if the module is not loaded."""
    return files.text(LOADED / "parameters" / name)


def blacklisted() -> str | None:
    """What keeps it out, in words that follow "blacklisted by"."""
    for word in system.kernel_parameters():
        name, _, value = word.replace("-", "_").partition("=")
        if name in ("module_blacklist", "modprobe.blacklist") and NAME in value.split(","):
            return f"{word} on the kernel's command line"
    for name in "LoaderEntrySelected", "LoaderImageIdentifier":
        for variable in EFIVARS.glob(f"{name}-*"):
            if f"without-{NAME}".encode("utf-16-le") in variable.read_bytes():
                return f"without-{NAME} in the name of this boot's entry"
    if f"blacklist {NAME}" in system.run("modprobe", "-c", check=False).stdout.splitlines():
        return f"the line `blacklist {NAME}` in modprobe.d"
    return None


def outdated() -> str | None:
    """A sentence, if the module that is loaded is older than the one that is installed."""
    if not (loaded := files.text(LOADED / "version")) or not (installed := info("version")):
        return None
    if numbers(loaded) < numbers(installed):
        return f"version {loaded} of the driver is loaded, but {installed} is installed"
    # Installs from a clone can share a version.
    if loaded == installed and files.text(LOADED / "srcversion") != info("srcversion"):
        return f"the driver that is loaded was built from other source than the installed {loaded}"
    return None


def numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]
