# SPDX-License-Identifier: GPL-2.0-only
"""What lies under a folder."""

import os
from pathlib import Path
from typing import NamedTuple

from .. import output, system
from . import blocks
from .blocks import Block

RAM_FILE_SYSTEMS = {"tmpfs", "ramfs", "devtmpfs", "rootfs"}
BTRFS = Path("/sys/fs/btrfs")


class Storage(NamedTuple):
    type: str  # of the file system; empty if that cannot be told
    devices: list[Block]

    @property
    def layers(self) -> list[Block]:
        return [layer for top in self.devices for layer in (top, *top.all_beneath())]

    @property
    def in_ram(self) -> bool:
        on_ram_disk = any(layer.name.startswith(("ram", "zram")) for layer in self.layers)
        return self.type in RAM_FILE_SYSTEMS or on_ram_disk

    @property
    def lasts(self) -> bool:
        """Whether a file here outlasts a reboot.  A live system's root is an overlay on RAM."""
        return not self.in_ram and self.type not in ("", "overlay", "aufs")

    @property
    def encrypted(self) -> bool:
        on_volume = any(layer.attribute("dm/uuid").startswith("CRYPT-") for layer in self.layers)
        return self.type == "ecryptfs" or on_volume

    def is_on(self, device: Path) -> bool:
        """`device` may be an image."""
        return not {*self.layers}.isdisjoint(blocks.at(device))


def under(folder: Path, how: str = "--target") -> Storage:
    """With --mountpoint, nothing unless the folder is one."""
    wanted = ("-nrvo", "FSTYPE,MAJ:MIN,SOURCE", how, os.path.realpath(folder))
    if not (mounts := system.run("findmnt", *wanted, check=False).stdout.splitlines()):
        return Storage("", [])
    kind, number, source = mounts[-1].split(" ", 2)  # a later one hides an earlier one
    if kind != "btrfs":
        return Storage(kind, [Block.numbered(number)])
    # Its number is made up, and it may have several devices.
    node = Path(os.fsdecode(source.encode().decode("unicode_escape").encode("latin-1")))
    folders = [d for one in blocks.at(node) for d in BTRFS.glob(f"*/devices/{one.name}")]
    return Storage(kind, [Block(name) for d in folders for name in sorted(os.listdir(d.parent))])


def warn(path: Path, device: Path) -> None:
    """If a file that is meant to bring back that device's data could be lost first."""
    if (place := under(path.parent)).is_on(device):
        output.note(f"{path} is inside this very volume, and would be lost with it: move it off")
    elif not place.lasts:
        output.note(f"{path} may not outlast a reboot: copy it to a disk")
