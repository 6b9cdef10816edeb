# SPDX-License-Identifier: GPL-2.0-only
"""Whether each installed kernel has the module, and images that hold it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from .. import system
from ..errors import Error
from ..kernel.drivers import MODULE
from . import Check, Result

MODULES = Path("/lib/modules")
LOGS = Path("/var/log/xts-aesni")
SETUP = Path("/usr/lib/xts-aesni/setup")
REBUILD = SETUP.with_name("rebuild-initramfs")

OLDEST = (5, 10)
INSTALL = "install the package xts-aesni-dkms, or run `sudo make install` in a clone"


def releases() -> list[str]:
    """The kernels' releases.  A removed kernel can leave its folder, but not its modules."""
    return sorted(path.parent.name for path in MODULES.glob("*/kernel"))


def modinfo(release: str, field: str) -> str | None:
    """A field of that kernel's copy of the module; None if it has no copy."""
    result = system.run("modinfo", "-k", release, "-F", field, MODULE, check=False)
    return result.stdout.strip() if result.returncode == 0 else None


def check(kernels: list[str]) -> Iterator[Check]:
    if not SETUP.exists():
        yield Check("dkms", None, Result.PROBLEM, "the driver is not installed", INSTALL)
        return
    try:
        status = system.run("dkms", "status", "-m", "xts-aesni").stdout
    except Error as error:
        yield Check("dkms", None, Result.PROBLEM, str(error), f"repair DKMS, then {INSTALL}")
        return
    if not kernels:
        detail = f"{MODULES} holds no kernel"
        yield Check("dkms", None, Result.UNKNOWN, detail, "run this outside any container")

    for release in kernels:
        module = modinfo(release, "filename")
        if not module or not re.search(rf", {re.escape(release)}, \S+: installed", status):
            yield Check("dkms", release, Result.PROBLEM, *_why_missing(release))
        elif system.run(str(SETUP), "stale", release, check=False).returncode == 0:
            detail = "the module was built for another kernel of this name"
            remedy = f"with the headers that match the kernel, run: sudo {SETUP} kernel {release}"
            yield Check("dkms", release, Result.PROBLEM, detail, remedy)
        else:
            yield Check("dkms", release, Result.OK, "the module is installed")
            yield from _images(release)


def _why_missing(release: str) -> tuple[str, str]:
    log = LOGS / f"xts-aesni-{release}.log"
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < OLDEST:
        return (
            "the driver needs Linux {}.{} or later".format(*OLDEST),
            "install a newer kernel, and remove this one when you no longer need it",
        )
    if not (MODULES / release / "build/Makefile").exists():
        return (
            "the kernel's headers are missing, so it has no module",
            f"install them; on Debian: sudo apt install linux-headers-{release}",
        )
    if log.exists():
        return (
            "the build failed, so this kernel boots without this version of the driver",
            f"fix the cause given in {log}, then run: sudo {SETUP} kernel {release}",
        )
    return "the module is not installed", f"sudo {SETUP} add xts-aesni"


def _images(release: str) -> Iterator[Check]:
    """Ask the script that would do the rebuilding, so that findings and remedies agree."""
    try:
        lines = system.run(str(REBUILD), "--check", release).stdout.splitlines()
    except Error as error:
        yield Check("initramfs", release, Result.UNKNOWN, str(error), INSTALL)
        return
    for line in lines:
        _, result, detail, remedy = line.split("\t")
        yield Check("initramfs", release, Result(result), detail, remedy or None)
