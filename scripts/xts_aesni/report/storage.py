# SPDX-License-Identifier: GPL-2.0-only
"""What lies under a folder, where that is not simply a drive."""

from pathlib import Path
from typing import NamedTuple

from .. import output
from ..kernel import blocks

RAM_FILE_SYSTEMS = {"tmpfs", "ramfs", "devtmpfs", "rootfs"}


class Storage(NamedTuple):
    in_ram: bool
    encrypted: bool


def under(folder: Path) -> Storage:
    mount = blocks.mount_of(folder)
    if not mount:
        output.note(f"cannot tell what {folder} is on: check that it is an unencrypted drive")
        return Storage(in_ram=False, encrypted=False)
    layers = mount.layers()
    on_ram_disk = any(layer.name.startswith(("ram", "zram")) for layer in layers)
    on_volume = any(layer.attribute("dm/uuid").startswith("CRYPT-") for layer in layers)
    return Storage(
        in_ram=mount.type in RAM_FILE_SYSTEMS or on_ram_disk,
        encrypted=mount.type == "ecryptfs" or on_volume,
    )
