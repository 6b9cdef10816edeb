# SPDX-License-Identifier: GPL-2.0-only
"""The kernels that the project builds for and boots."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from .common import CACHE, RIG, TOP, RigError, run

# Each name's toolbox set.
SETS = {
    "5.10": "bullseye/linux",
    "6.1": "linux-6.1",
    "6.12": "linux-6.12",
    "6.12-rt": "linux-6.12-rt",
    "7.3": "linux-7.3",
    "forky": "forky/linux",
    "kunit": "linux-kunit",
    "kunit-7.3": "linux-kunit-7.3",
    "uml": "linux-uml",
}
UML = RIG / "uml"


@dataclass(frozen=True)
class Kernel:
    name: str
    release: str
    headers: Path
    image: Path
    modules: Path
    packaged: bool
    # What each module build needs: make's arguments, and more folders to build.
    arguments: tuple[str, ...] = ()
    folders: tuple[Path, ...] = ()
    # The release of Debian, if it is not the toolbox's, whose tree has the kernel's compiler.
    debian: str | None = None


def find(name: str) -> Kernel:
    """The named kernel, which is built first if Debian has no package of it."""
    if name == "kunit":
        return _built(name, TOP / "kunit/.kunitconfig", "arch/x86/boot/bzImage", "6.12")
    if name == "kunit-7.3":
        return _built(name, _kunit_config_7_3(), "arch/x86/boot/bzImage", "7.3")
    if name == "uml":
        large_folios = f"NOSTDINC_FLAGS=-nostdinc -I{UML}/include -DCONFIG_XARRAY_MULTI=1"
        kernel = _built(name, UML / "config", "linux", "7.3", "ARCH=um", large_folios)
        arguments = ("ARCH=um", f"KCFLAGS=-include {UML}/x86.h")
        return replace(kernel, arguments=arguments, folders=(UML,))
    if "/" in SETS[name]:
        return _of_release(name, SETS[name].partition("/")[0])
    return _packaged(name)


def _kunit_config_7_3() -> Path:
    shared = re.sub(r".*CRYPTO_MANAGER_.*\n", "", (TOP / "kunit/.kunitconfig").read_text())
    config = CACHE / "kunit-7.3.config"
    config.write_text(shared + (TOP / "kunit/config-7.3").read_text())
    return config


def _built(name: str, config: Path, image: str, series: str, *arguments: str) -> Kernel:
    run(RIG / "build-kernel", name, config, series, *arguments)
    build = CACHE / "kernels" / name
    release = (build / "include/config/kernel.release").read_text().strip()
    return Kernel(name, release, build, build / image, build, packaged=False)


def _of_release(name: str, release: str) -> Kernel:
    """The kernel of a Debian release that has a tree of its own."""
    tree = CACHE / "releases" / release
    modules = _newest(name, tree.glob("usr/lib/modules/*"))
    headers = tree / f"usr/src/linux-headers-{modules.name}"
    image = tree / f"boot/vmlinuz-{modules.name}"
    return Kernel(name, modules.name, headers, image, modules, packaged=True, debian=release)


def _newest(name: str, found: Iterable[Path]) -> Path:
    by_version = sorted(found, key=lambda path: [int(n) for n in re.findall(r"\d+", path.name)])
    if not by_version:
        raise RigError(f"the toolbox has no Linux {name}: name the set {SETS[name]}")
    return by_version[-1]


def _packaged(name: str) -> Kernel:
    series, _, flavour = name.partition("-")
    # The backports move on, and "7.3" follows them.
    releases = "[7-9].*" if series == "7.3" else f"{series}.*"
    found = [
        path
        for path in Path("/usr/lib/modules").glob(releases)
        if ("-rt-" in path.name) == (flavour == "rt")
    ]
    modules = _newest(name, found)
    if not modules.name.startswith(f"{series}."):
        print(f"note: Debian's backports now have {modules.name}, not {series}", file=sys.stderr)
    image = modules / "vmlinuz"
    if not image.exists():
        image = Path(f"/boot/vmlinuz-{modules.name}")
    return Kernel(name, modules.name, (modules / "build").resolve(), image, modules, packaged=True)
