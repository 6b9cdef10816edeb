# SPDX-License-Identifier: GPL-2.0-only
"""Decompress a packaged kernel once, natively, so that no emulated guest has to."""

import lzma
import shutil
import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path

from .common import CACHE, locked
from .kernels import Kernel

# A guest has these of Debian's modules, and what they need.  depmod runs before
# each boot, and would take longer than the boot over all four thousand.
WANTED = tuple(
    f"kernel/{prefix}"
    for prefix in """
        arch/x86/crypto/ crypto/ lib/ drivers/md/ drivers/virtio/ net/9p/
        drivers/block/brd drivers/block/loop drivers/block/null_blk/ drivers/block/virtio_blk
        drivers/scsi/scsi_debug drivers/scsi/sd_mod
        fs/9p/ fs/btrfs/ fs/ext4/ fs/fat/ fs/nls/ fs/overlayfs/ fs/xfs/
    """.split()
)
# Where the x86 boot protocol's header has these fields.  payload_length follows the second.
SETUP_SECTS, PAYLOAD_OFFSET = 0x1F1, 0x248


def dependencies(modules: Path) -> dict[str, list[str]]:
    """Each module's path under modules, and those of all that it needs."""
    lines = (modules / "modules.dep").read_text().splitlines()
    return {path: needs.split() for path, _, needs in (line.partition(":") for line in lines)}


def closure(needs: dict[str, list[str]], paths: Iterable[str]) -> set[str]:
    return {each for path in paths for each in [path, *needs[path]]}


def _unpack_image(image: Path, vmlinux: Path) -> None:
    data = image.read_bytes()
    offset, length = struct.unpack_from("<II", data, PAYLOAD_OFFSET)
    start = (1 + data[SETUP_SECTS]) * 512 + offset
    payload = data[start : start + length - 4]  # it ends with its unpacked size
    with vmlinux.open("wb") as output:
        tool = "xzcat" if payload.startswith(b"\xfd7zXZ") else "zstdcat"
        subprocess.run([tool], input=payload, stdout=output, check=True)


def _unpack_modules(modules: Path, folder: Path) -> None:
    needs = dependencies(modules)
    for path in closure(needs, (path for path in needs if path.startswith(WANTED))):
        data = (modules / path).read_bytes()
        target = folder / path.removesuffix(".xz")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(lzma.decompress(data) if path.endswith(".xz") else data)


def unpacked(kernel: Kernel) -> Path:
    """A folder that holds the kernel's vmlinux, and its modules under kernel/."""
    folder = CACHE / "guests" / kernel.release
    stamp = folder / "wanted"
    with locked(folder):
        if not stamp.exists() or stamp.read_text() != str(WANTED):
            shutil.rmtree(folder, ignore_errors=True)
            _unpack_modules(kernel.modules, folder)
            _unpack_image(kernel.image, folder / "vmlinux")
            stamp.write_text(str(WANTED))
    return folder
