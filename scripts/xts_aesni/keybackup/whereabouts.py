# SPDX-License-Identifier: GPL-2.0-only
"""Whether a file that is meant to rescue a volume lies inside that very volume."""

from __future__ import annotations

import os
from pathlib import Path

from .. import output
from ..kernel import blocks
from ..kernel.blocks import Block


def is_inside(file: Path, device: Path) -> bool:
    """`device` is the volume's device or image.  The file need not exist yet."""
    mount = blocks.mount_of(file.parent)
    beneath = mount.layers() if mount else []
    if device.is_block_device():
        return Block.numbered(device.stat().st_rdev) in beneath
    return os.path.realpath(device) in (block.attribute("loop/backing_file") for block in beneath)


def note_if_inside(file: Path, device: Path) -> None:
    if is_inside(file, device):
        output.note(f"{file} is inside this very volume, and would be lost with it: move it off")
