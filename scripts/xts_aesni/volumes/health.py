# SPDX-License-Identifier: GPL-2.0-only
"""Whether a volume is fit to work on: still as we saw it, left alone by others, on a sound disk."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from .. import output, volumes
from ..errors import Error, Exit, explain
from ..kernel import mapper, reader, suspending, waiting
from . import Volume

QUICK_READ_SECONDS = 1
PLACES = 4  # that must all fail before we call a disk failing


class Closed(Error):
    def __init__(self) -> None:
        super().__init__("it was closed meanwhile")


def check(volume: Volume) -> None:
    """Raise an Error that names the trouble, if there is any.

    While a program waits for a volume's requests to finish, so as to suspend it, new requests are
    held back.  So our read also waits for that program, and then we see what it has done.
    """
    with explaining(volume):
        require_unchanged(volume)
        if volume.obstacle:
            raise Error(volume.obstacle, Exit.FINDING)
        _require_disks(volume)
        live = reader.Reader(volume.node)
        for tried, (offset, size) in enumerate(volume.main.places(PLACES), 1):
            live.read(offset, size)
            if live.io_errors < tried:
                break
        else:
            raise reader.Failing
        require_unchanged(volume)


def answering_first(wanted: Sequence[Volume]) -> Iterator[Volume]:
    """Put off the volumes whose disks are slow to answer, so that they hold up no other."""
    slow = []
    for volume in wanted:
        if _is_slow(volume):
            slow.append(volume)
        else:
            yield volume
    for volume in slow:
        if _is_slow(volume):
            output.note(f"{volume.name}: slow to answer; waiting up to {waiting.limit:g} s")
        yield volume


def _is_slow(volume: Volume) -> bool:
    try:
        with suppress(OSError):  # check() will name it
            if not volume.obstacle and not _suspended_disk(volume):
                reader.Reader(volume.node).read(*volume.main.places(1)[0], QUICK_READ_SECONDS)
    except Error:
        return True
    return False


@contextmanager
def explaining(volume: Volume) -> Iterator[None]:
    """When the block fails, look for the real cause, and let no bare error number out."""
    try:
        yield
    except (waiting.Stalled, reader.Failing):
        require_unchanged(volume)
        _require_disks(volume)
        require_left_alone(volume)
        raise
    except Error:
        require_open(volume)
        raise
    except OSError as error:
        require_open(volume)
        _require_disks(volume)
        raise Error(explain(error)) from error


def require_open(volume: Volume) -> Volume:
    """The volume as it is now."""
    now = volumes.read(volume.name)
    if not now or (now.uuid, now.number) != (volume.uuid, volume.number):
        raise Closed
    if now.locked:
        raise Error(str(now.obstacle), Exit.FINDING)
    return now


def require_unchanged(volume: Volume) -> None:
    now = require_open(volume)
    if now.suspended:
        raise Error(str(now.obstacle), Exit.FINDING)
    if now != volume:
        raise Error("another program changed it meanwhile: run this again")


def require_left_alone(volume: Volume) -> None:
    if program := suspending.find(volume):
        raise Error(
            f"{program} is suspending or reloading it: run this again when that has finished",
            Exit.FINDING,
        )


def _require_disks(volume: Volume) -> None:
    for segment in volume.segments:
        if not segment.disk.sectors:
            raise Error(
                f"its disk, {segment.disk.name}, is missing: "
                "close the volume, and open it again when the disk is back"
            )
        if segment.disk.sectors < segment.offset + segment.length:
            lacking = (segment.offset + segment.length - segment.disk.sectors) * mapper.SECTOR
            raise Error(
                f"the last {lacking:,} bytes are missing from its disk, "
                f"{segment.disk.familiar_name}: find out what shrank that"
            )
    if disk := _suspended_disk(volume):
        raise Error(
            f"it is stalled, as {disk} beneath it is suspended or locked: "
            "run this again when that has been resumed",
            Exit.FINDING,
        )


def _suspended_disk(volume: Volume) -> str | None:
    return next((disk.familiar_name for disk in volume.block.all_beneath() if disk.suspended), None)
