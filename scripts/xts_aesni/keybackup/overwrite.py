# SPDX-License-Identifier: GPL-2.0-only
"""Put a header on a device.  This is the only code of `key` that writes to one."""

from __future__ import annotations

import errno
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .. import files, output, signals, volumes
from ..errors import Error
from ..kernel.blocks import Block
from ..kernel.mapper import SECTOR
from .new_header import METADATA, Plan

# Back to front, so that a header is not found until its key slot is on the disk: LUKS2's key
# slots; its second copy, or the start of LUKS1's key slots; and the part with the magic number.
STEPS = (slice(METADATA, None), slice(4096, METADATA), slice(0, 4096))
DETACH = "write a detached header instead, with --header FILE"


@contextmanager
def claimed(device: Path, plan: Plan) -> Iterator[BinaryIO]:
    """The device, which must be idle or else open as this very volume, like a running root."""
    try:
        descriptor = os.open(device, os.O_RDWR | os.O_EXCL)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        if not _open_only_as(device, plan):
            raise Error(f"{device} is in use, and not as this volume: see `lsblk`") from error
        descriptor = os.open(device, os.O_RDWR)
    with open(descriptor, "r+b") as file:
        yield file


def _open_only_as(device: Path, plan: Plan) -> bool:
    holders = Block.numbered(device.stat().st_rdev).above
    found = [volumes.read(name) for holder in holders if (name := holder.attribute("dm/name"))]
    return bool(found) and all(volume and _is_planned(volume, plan) for volume in found)


def _is_planned(volume: volumes.Volume, plan: Plan) -> bool:
    """Most volumes share one offset, but a mapping that `key open` made has no LUKS UUID."""
    is_luks = volume.format in ("LUKS1", "LUKS2")
    same_uuid = plan.uuid.replace("-", "").lower() in volume.uuid.lower()
    return volume.main.offset == plan.offset and (same_uuid or not is_luks)


def unused_name(device: Path) -> Path:
    """For what is overwritten.  A second run must keep what the first one saved."""
    names = (Path(f"{device.name}.overwritten.{n}").absolute() for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def keep(path: Path, content: bytes) -> None:
    files.write(path, content, 0o600)
    if path.stat().st_mode & 0o077:
        output.note(f"{path} may hold key slots, and its file system cannot keep it private")


def write(disk: BinaryIO, header: bytes, data_at: int, saved: Path) -> None:
    """Write nothing from sector `data_at` on, and nothing that is not in `saved` by then."""
    if len(header) > data_at * SECTOR:
        raise Error(
            f"the header has {len(header) // SECTOR} sectors, so it would reach the data at "
            f"sector {data_at}: {DETACH}"
        )
    try:
        before = disk.read(len(header))
    except OSError as error:
        raise Error(f"cannot read the header's place ({error.strerror}): {DETACH}") from error
    try:
        keep(saved, before)
    except OSError as error:
        raise Error(f"cannot write {saved} ({error.strerror}): give --save FILE") from error
    try:
        with signals.uninterrupted():
            for step in STEPS:
                disk.seek(step.start)
                disk.write(header[step])
                disk.flush()
                os.fsync(disk.fileno())
    except OSError as error:
        raise Error(
            f"cannot write the header ({error.strerror}); the data is untouched, and what was "
            f"before it is in {saved}: {DETACH}"
        ) from error
