# SPDX-License-Identifier: GPL-2.0-only
"""What lies under a folder."""

import os
from pathlib import Path
from typing import NamedTuple

from . import blocks
from .blocks import Block

RAM_FILE_SYSTEMS = {"tmpfs", "ramfs", "devtmpfs", "rootfs"}


class Storage(NamedTuple):
    type: str  # of the file system; empty if that cannot be told
    layers: list[Block]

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
        if device.is_block_device():
            return Block.numbered(device.stat().st_rdev) in self.layers
        images = (layer.attribute("loop/backing_file") for layer in self.layers)
        return os.path.realpath(device) in images


def under(folder: Path) -> Storage:
    mount = blocks.mount_of(folder)
    return Storage(mount.type, mount.layers()) if mount else Storage("", [])
