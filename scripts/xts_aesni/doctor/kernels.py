# SPDX-License-Identifier: GPL-2.0-only
"""Whether each installed kernel has the module, and an initramfs that holds it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import system
from ..errors import Error
from ..kernel.drivers import MODULE
from . import Check, Result

MODULES = Path("/lib/modules")
BOOT = Path("/boot")
LOGS = Path("/var/log/xts-aesni")
SETUP = Path("/usr/lib/xts-aesni/setup")
REBUILD = SETUP.with_name("rebuild-initramfs")

IMAGES = ("initrd.img-{}", "initramfs-{}.img", "initrd-{}")
LISTERS = ("lsinitramfs", "lsinitrd", "lsinitcpio")
INSTALL = "install the package xts-aesni-dkms, or run `sudo make install` in a clone"


def installed() -> list[str]:
    """The kernels' releases.  A removed kernel can leave its folder, but not its modules."""
    return sorted(path.parent.name for path in MODULES.glob("*/kernel"))


def modinfo(release: str, field: str) -> str | None:
    """A field of that kernel's copy of the module; None if it has no copy."""
    result = system.run("modinfo", "-k", release, "-F", field, MODULE, check=False)
    return result.stdout.strip() if result.returncode == 0 else None


def check(releases: list[str]) -> Iterator[Check]:
    if not SETUP.exists():
        yield Check("dkms", None, Result.PROBLEM, "the driver is not installed", INSTALL)
        return
    try:
        status = system.run("dkms", "status", "-m", "xts-aesni").stdout
    except Error as error:
        yield Check("dkms", None, Result.PROBLEM, str(error), f"mend DKMS, then {INSTALL}")
        return
    if not releases:
        detail = f"{MODULES} holds no kernel"
        yield Check("dkms", None, Result.UNKNOWN, detail, "run this outside any container")

    for release in releases:
        module = modinfo(release, "filename")
        if module and re.search(rf", {re.escape(release)}, \S+: installed", status):
            yield Check("dkms", release, Result.OK, "the module is installed")
            yield _initramfs(release, Path(module))
        else:
            yield Check("dkms", release, Result.PROBLEM, *_why_missing(release))


def _why_missing(release: str) -> tuple[str, str]:
    log = LOGS / f"xts-aesni-{release}.log"
    if not (MODULES / release / "build/Makefile").exists():
        return (
            "the kernel's headers are missing, so it has no module",
            f"install them; on Debian: sudo apt install linux-headers-{release}",
        )
    if log.exists():
        return (
            "the build failed, so this kernel boots without this version of the driver",
            f"mend the cause given in {log}, then run: sudo {SETUP} kernel {release}",
        )
    return "the module is not installed", f"sudo {SETUP} add xts-aesni"


def _initramfs(release: str, module: Path) -> Check:
    def verdict(result: Result, detail: str, remedy: str | None = None) -> Check:
        return Check("initramfs", release, result, detail, remedy)

    by_hand = f"check that the image which this kernel boots from holds {MODULE}.ko"
    rebuild = f"sudo {REBUILD} {release}"
    names = [name.format(release) for name in IMAGES]
    if pkgbase := next((MODULES / release).glob("pkgbase"), None):
        names.append(f"initramfs-{pkgbase.read_text().strip()}.img")  # Arch's name
    image = next((BOOT / name for name in names if (BOOT / name).exists()), None)
    if image is None:
        return verdict(Result.UNKNOWN, f"{BOOT} has no initramfs for this kernel", by_hand)

    listing = _list(image)
    if listing is None:
        return verdict(Result.UNKNOWN, f"none of {', '.join(LISTERS)} can read {image}", by_hand)
    if f"/{MODULE}.ko" not in listing:
        return verdict(Result.PROBLEM, f"{image} lacks the module", rebuild)
    # FAT, a common /boot, rounds times down to two seconds.
    if image.stat().st_mtime + 2 < module.stat().st_mtime:
        return verdict(Result.PROBLEM, f"{image} is older than the module", rebuild)
    return verdict(Result.OK, f"{image} holds the module")


def _list(image: Path) -> str | None:
    for lister in LISTERS:
        with suppress(Error):
            return system.run(lister, str(image)).stdout
    return None
