# SPDX-License-Identifier: GPL-2.0-only
"""Build the project's modules for one kernel, away from the sources.

Before 6.13, kbuild puts an external module's objects beside its sources.  So
each kernel gets a tree of links to the checkout, build/KERNEL/tree.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from .common import BUILD, TOP, RigError, locked, run
from .kernels import Kernel

# Hidden files, and what a plain `make` leaves in the checkout.
NOT_SOURCE = re.compile(r"\..*|__pycache__|.*\.(o|ko|mod|mod\.c)|Module\.symvers|modules\.order")


def sources() -> Iterator[Path]:
    for parent, folders, files in os.walk(TOP):
        folders[:] = [
            name
            for name in folders
            if not NOT_SOURCE.fullmatch(name) and Path(parent, name) != BUILD
        ]
        yield from (Path(parent, name) for name in files if not NOT_SOURCE.fullmatch(name))


def mirror(tree: Path) -> float:
    """Link the sources into tree, and return when the last of them changed."""
    newest = 0.0
    for source in sources():
        link = tree / source.relative_to(TOP)
        if link.resolve() != source.resolve():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(source)
        newest = max(newest, source.lstat().st_ctime, source.parent.stat().st_ctime)
    for link in tree.rglob("*"):
        if not link.exists():
            link.unlink()
    return newest


def make(kernel: Kernel, folder: Path, *arguments: str) -> list[str]:
    """The command that has kbuild build folder's modules."""
    within, headers = [], kernel.headers
    if kernel.debian:
        # Under any other name, kbuild takes the headers for the folder to build in.
        headers = Path("/usr/src", headers.name)
        within = [str(TOP / "rig/in-release"), kernel.debian]
    # Debian's headers have no vmlinux to derive BTF from, and kbuild says so each time.
    return [
        *within,
        *("make", "-s", f"-j{os.cpu_count()}", "-C", str(headers), f"M={folder}"),
        "CONFIG_DEBUG_INFO_BTF_MODULES=",
        *kernel.arguments,
        *arguments,
        "modules",
    ]


def products(folder: Path) -> list[Path]:
    """The modules that kbuild last built in folder."""
    lines = (folder / "modules.order").read_text().splitlines()
    return [(folder / line).with_suffix(".ko") for line in lines]


def build(kernel: Kernel, folders: Sequence[Path]) -> list[Path]:
    """Build the driver and each folder's modules into build/KERNEL, and list them."""
    folders = [TOP, *kernel.folders, *folders]
    for folder in folders:
        if not (TOP / folder).is_dir() or not (TOP / folder).resolve().is_relative_to(TOP):
            raise RigError(f"{folder} is not a folder of the checkout")
    output = BUILD / kernel.name
    tree = output / "tree"
    built = []
    with locked(output):
        newest = max(mirror(tree), (kernel.headers / "Module.symvers").stat().st_ctime)
        for source in dict.fromkeys((TOP / each).resolve() for each in folders):
            if (source / "Kbuild").exists():
                folder = tree / source.relative_to(TOP)
                _update(kernel, folder, output, newest)
                built += [output / module.name for module in products(folder)]
    return built


def _update(kernel: Kernel, folder: Path, output: Path, newest: float) -> None:
    # kbuild needs seconds to find that it has nothing to do.
    stamp, started = folder / ".built", folder / ".started"
    if stamp.exists() and stamp.stat().st_mtime > newest:
        return
    started.touch()
    run(*make(kernel, folder))
    for module in products(folder):
        # Another run may be reading the old one.
        Path(shutil.copy(module, output / ".new")).replace(output / module.name)
    started.replace(stamp)
