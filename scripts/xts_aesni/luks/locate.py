# SPDX-License-Identifier: GPL-2.0-only
"""Find the header of an open volume or of a device, on the device itself or detached from it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import Error, Exit
from ..kernel import mapper
from . import header, sources
from .header import Header, NotLuks

BY_NUMBER = Path("/sys/dev/block")


def device_under(volume: mapper.Device) -> Path:
    """The device that cryptsetup opened.  With --integrity, it lies one mapping further down."""
    words = next(t.parameters.split() for t in volume.table if t.type == "crypt")
    entry = BY_NUMBER / words[3]
    if any(word.startswith("integrity:") for word in words) and (entry / "dm").exists():
        tags = mapper.query(os.fsdecode((entry / "dm/name").read_bytes()).removesuffix("\n"))
        if tags and tags.table and tags.table[0].type == "integrity":
            entry = BY_NUMBER / tags.table[0].parameters.split()[0]
    if not entry.exists():
        raise Error(f"its disk, {entry.name}, has gone: see `dmesg`")
    return Path("/dev", entry.resolve().name.replace("!", "/"))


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
        loop = BY_NUMBER / f"{os.major(found.st_rdev)}:{os.minor(found.st_rdev)}/loop/backing_file"
        file = loop.exists() and identity(Path(os.fsdecode(loop.read_bytes()).removesuffix("\n")))
        return file or (found.st_rdev, 0)
    return None
