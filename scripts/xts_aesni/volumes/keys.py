# SPDX-License-Identifier: GPL-2.0-only
"""Make a volume's key available to the kernel again, and prove that it is the right one."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .. import volumes
from ..errors import Error, Exit
from ..kernel import mapper
from ..luks.unlock import Unlocker
from . import Segment, Volume, twin

PLACES = 16  # where a key is tried, in each segment
KEY_IS_GONE = (errno.ENOKEY, errno.EKEYREVOKED, errno.EKEYEXPIRED, errno.EACCES)


@contextmanager
def available(volume: Volume, unlocker: Unlocker) -> Iterator[None]:
    """Within the block, this thread can load the volume's table.

    A table holds either the key itself or the name of a key in a keyring.  cryptsetup drops such a
    key once the volume is open, so we must unlock it again.
    """
    by_name = [segment for segment in volume.segments if segment.in_keyring]
    with ExitStack() as stack:
        if by_name and volume.format == "LUKS2":
            unlocker.into_keyring(stack.enter_context(unlocker.header_of(volume.name)))
        require_unchanged(volume)
        if by_name:
            _prove(volume, by_name)
        yield


def require_unchanged(volume: Volume) -> None:
    if volumes.read(volume.name) != volume:
        raise Error("another program changed it meanwhile: run this again")


def _prove(volume: Volume, segments: list[Segment]) -> None:
    """A key's name proves nothing: an old copy of a header gives the same name to another key."""
    with ExitStack() as stack:
        try:
            copy = stack.enter_context(twin.mapped(volume.table)).reader
        except OSError as error:
            if error.errno not in KEY_IS_GONE:
                raise
            raise Error(
                f"its key, {segments[0].key.split(':', 2)[2]}, is in no keyring within reach: "
                "add it again, or close and reopen the volume",
                Exit.FINDING,
            ) from error
        live = stack.enter_context(twin.Reader(volume.node))
        for segment in segments:
            _compare(segment, live, copy)


def _compare(segment: Segment, live: twin.Reader, copy: twin.Reader) -> None:
    """One equal block proves the key.  Others may be being written, or never have been."""
    start, length = segment.start * mapper.SECTOR, segment.length * mapper.SECTOR
    size = min(twin.BLOCK, length)
    readable = False
    for place in range(PLACES):
        offset = start + length // size * place // PLACES * size
        if (expected := live.read(offset, size)) is not None:
            readable = True
            if copy.read(offset, size) == expected:
                return
    if readable:
        raise Error("the key that was found is not the one in use: is the header an old copy?")
    raise Error("nothing on it can be read to check the key: write to it first", Exit.FINDING)
