# SPDX-License-Identifier: GPL-2.0-only
"""Find the header of an open volume or of a device, on the device itself or detached from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import Error, Exit
from ..kernel import mapper
from ..kernel.blocks import Block
from ..kernel.crypt_table import Segment
from . import header, sources
from .header import Header, NotLuks


def device_under(volume: mapper.Device) -> Path:
    """The device that cryptsetup opened.  With --integrity, it lies one mapping further down."""
    segment = next(Segment.parse(target) for target in volume.table if target.type == "crypt")
    disk = segment.disk
    if segment.option("integrity") and (name := disk.attribute("dm/name")):
        tags = mapper.query(name)
        if tags and tags.table and tags.table[0].type == "integrity":
            disk = Block.numbered(tags.table[0].parameters.split()[0])
    if not disk.attribute("dev"):
        raise Error(f"its disk, {disk.name}, has gone: see `dmesg`")
    return Path(disk.node)


@contextmanager
def of_volume(volume: mapper.Device, detached: Sequence[str], writable: bool) -> Iterator[Header]:
    """The first header with the volume's UUID, of those named and the one on its device."""
    for place in (*detached, str(device_under(volume))):
        with ExitStack() as stack:
            try:
                path = Path(stack.enter_context(sources.reachable(place)))
                found = stack.enter_context(header.load(path, writable))
            except (NotLuks, FileNotFoundError):
                continue
            if f"-{found.uuid.replace('-', '')}-" in volume.uuid.lower():
                if found.reencrypting:
                    raise Error(header.REENCRYPTING, Exit.FINDING)
                yield found
                return
    where = f"neither in {', '.join(detached)} nor" if detached else "not"
    raise Error(f"its LUKS header is {where} on its device: name the right one with --header")


@contextmanager
def of_device(device: Path, detached: Sequence[str]) -> Iterator[Header]:
    """Nothing ties a detached header to its data, unless the device has a header too."""
    own = header.uuid_on(device)
    if not own and len(detached) != 1:
        remedy = "give only its own --header" if detached else "if it is detached, give --header"
        raise Error(f"{device} has no LUKS header: {remedy}")
    for place in detached or [str(device)]:
        with sources.reachable(place) as path, header.load(Path(path)) as found:
            if own in (None, found.uuid):
                yield found
                return
    raise Error(
        f"{device} is LUKS volume {own}, but {place} is the header of {found.uuid}: "
        "check both names, or leave out --header"
    )


def identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and node of one device or file.  A loop device counts as its file."""
    with suppress(OSError):
        found = path.stat()
        if not path.is_block_device():
            return found.st_dev, found.st_ino
        file = Block.numbered(found.st_rdev).attribute("loop/backing_file")
        return (identity(Path(file)) if file else None) or (found.st_rdev, 0)
    return None
