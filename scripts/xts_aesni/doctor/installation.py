# SPDX-License-Identifier: GPL-2.0-only
"""Whether each installed kernel has the module."""

import re
from collections.abc import Iterator
from pathlib import Path

from .. import system
from ..errors import Error
from ..kernel import module
from . import OK, PROBLEM, UNKNOWN, Check

MODULES = Path("/lib/modules")
LOGS = Path("/var/log/xts-aesni")
SETUP = Path("/usr/lib/xts-aesni/setup")

OLDEST = [5, 10]
INSTALL = "install the package xts-aesni-dkms, or run `sudo make install` in a clone"


def releases() -> list[str]:
    """Oldest first.  A removed kernel can leave its folder, but not its modules."""
    return sorted((path.parent.name for path in MODULES.glob("*/kernel")), key=module.numbers)


def advice(topic: str, release: str) -> str:
    """What the install says, so that the two cannot differ."""
    return system.run(str(SETUP), topic, release).stdout.strip() if SETUP.exists() else INSTALL


def check(kernels: list[str]) -> Iterator[Check]:
    if not SETUP.exists():
        yield Check("dkms", None, PROBLEM, "the driver is not installed", INSTALL)
        return
    try:
        status = system.run("dkms", "status", "-m", "xts-aesni").stdout
    except Error as error:
        yield Check("dkms", None, PROBLEM, str(error), f"repair DKMS, then {INSTALL}")
        return
    if not kernels:
        detail = f"{MODULES} holds no kernel"
        yield Check("dkms", None, UNKNOWN, detail, "run this outside any container")

    for release in kernels:
        # RHEL's "installed-weak" is a link to another kernel's build.
        built = re.search(rf", {re.escape(release)}, \S+: installed\s", status)
        if not built or not module.info("filename", release):
            yield Check("dkms", release, PROBLEM, *_why_missing(release))
        elif _built_for_another(release):
            detail = "the module was built for another kernel of this name"
            remedy = f"with the headers that match the kernel, run: sudo {SETUP} add xts-aesni"
            yield Check("dkms", release, PROBLEM, detail, remedy)
        else:
            yield Check("dkms", release, OK, "the module is installed")


def _built_for_another(release: str) -> bool:
    """Then it and the kernel's own dm-crypt expect different versions of what both call."""

    def expected(name: str) -> dict[str, str]:
        path = system.run("modinfo", "-k", release, "-n", name, check=False).stdout.strip()
        words = system.run("modprobe", "--show-modversions", path, check=False).stdout.split()
        return dict(zip(words[1::2], words[::2]))

    ours, theirs = expected(module.NAME), expected("dm_crypt")
    return any(ours[symbol] != theirs[symbol] for symbol in ours.keys() & theirs.keys())


def _why_missing(release: str) -> tuple[str, str]:
    log = LOGS / f"xts-aesni-{release}.log"
    build = f"run: sudo {SETUP} kernel {release}"
    if module.numbers(release) < OLDEST:
        return (
            "the driver needs Linux {}.{} or later".format(*OLDEST),
            "install a newer kernel, and remove this one when you no longer need it",
        )
    if not (MODULES / release / "build/Makefile").exists():
        return (
            "the kernel's headers are missing, so it has no module",
            f"install them: they are linux-headers-{release} on Debian, kernel-devel-{release} on "
            "Fedora and RHEL, and linux-headers or the like on Arch",
        )
    if log.exists():
        return (
            "the build failed, so this kernel boots without this version of the driver",
            f"fix the cause given in {log}, then {build}",
        )
    return "the module is not built for this kernel", build
