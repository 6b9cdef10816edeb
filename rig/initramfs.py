# SPDX-License-Identifier: GPL-2.0-only
"""Lay out what a guest boots from: its modules, its job and its initramfs."""

import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from .common import TOP, run
from .kernels import Kernel
from .modules import products
from .unpack import closure, dependencies, unpacked

GUEST = Path(__file__).with_name("guest")

# What mounts the toolbox as the root.
ROOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
# What a guest with no such root has, besides the project's own modules.
SPARE_MODULES = ("aesni-intel", "algif_skcipher", "brd", "dm-crypt", "ecb", "loop", "xts")


def install_modules(kernel: Kernel, built: Sequence[Path], base: Path) -> Path:
    """Make and return the guest's /lib/modules/RELEASE, under base."""
    folder = base / "lib/modules" / kernel.release
    (folder / "updates").mkdir(parents=True)
    (folder / "build").symlink_to(kernel.headers)
    if kernel.packaged:
        (folder / "kernel").symlink_to(unpacked(kernel) / "kernel")
    else:
        (folder / "kernel").mkdir()
        for module in products(kernel.modules):
            (folder / "kernel" / module.name).symlink_to(module)
    for name in ("modules.order", "modules.builtin", "modules.builtin.modinfo"):
        shutil.copy(kernel.modules / name, folder)
    for module in built:
        shutil.copy(module, folder / "updates")
    run("depmod", "-b", base, kernel.release)
    return folder


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def pack(
    work: Path, modules: Path, settings: Mapping[str, str], command: Sequence[str]
) -> Path:
    """Make and return the initramfs.  settings become variables of guest/init and guest/run."""
    root = work / "initramfs"
    _copy(Path("/usr/bin/busybox"), root / "bin/busybox")
    _copy(GUEST / "init", root / "init")
    _copy(GUEST / "run", root / "run/vm/run")
    lines = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
    (root / "run/vm/job").write_text("\n".join([*lines, f"set -- {shlex.join(command)}\n"]))

    needs = dependencies(modules)
    if settings["root"] == "none":
        wanted = [p for p in needs if Path(p).stem in SPARE_MODULES or p.startswith("updates/")]
        for word in command:
            if "/" in word and len(word) < 256 and (TOP / word).is_file():
                _copy(TOP / word, root / (TOP / word).resolve().relative_to("/"))
    else:
        wanted = [path for path in needs if Path(path).stem in ROOT_MODULES]
    inside = root / "lib/modules" / modules.name
    paths = sorted(closure(needs, wanted))
    inside.mkdir(parents=True)
    for path in paths:
        _copy(modules / path, inside / path)
    (inside / "modules.dep").write_text("".join(f"{p}: {' '.join(needs[p])}\n" for p in paths))
    for name in ("modules.alias", "modules.builtin"):
        shutil.copy(modules / name, inside)

    archive = work / "initrd"
    names = b"\0".join(bytes(path.relative_to(root)) for path in sorted(root.rglob("*")))
    cpio = ["cpio", "--quiet", "-0", "-o", "-H", "newc", "-R", "0:0", "-O", str(archive)]
    subprocess.run(cpio, input=names + b"\0", cwd=root, check=True)
    return archive
