# SPDX-License-Identifier: GPL-2.0-only
"""Make a volume's key available to the kernel again, and prove that it is the right one."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..errors import Error, Exit
from ..kernel import mappings
from ..kernel.crypt_table import Segment
from ..kernel.reader import Failing, Reader
from ..luks.unlock import Unlocker
from . import Volume, health

PLACES = 16  # where a key is tried, in each segment
KEY_IS_GONE = (errno.ENOKEY, errno.EKEYREVOKED, errno.EKEYEXPIRED, errno.EACCES)


@contextmanager
def available(volume: Volume, unlocker: Unlocker) -> Iterator[None]:
    """Within the block, this thread can load the volume's table.  Raises nothing but Error.

    A table holds either the key itself or the name of a key in a keyring.  cryptsetup drops such a
    key once the volume is open, so we must unlock it again.
    """
    by_name = [segment for segment in volume.segments if segment.in_keyring]
    health.require_left_alone(volume)
    health.check(volume)
    with health.explaining(volume), ExitStack() as stack:
        if by_name and volume.format == "LUKS2":
            unlocker.into_keyring(stack.enter_context(unlocker.header_of(volume.name)))
        if by_name:
            health.check(volume)  # a prompt may have taken any time
            _prove(volume, by_name)
        yield


def _prove(volume: Volume, segments: list[Segment]) -> None:
    """A key's name proves nothing: an old copy of a header gives the same name to another key."""
    with ExitStack() as stack:
        try:
            mapping = stack.enter_context(mappings.temporary(volume.table))
        except OSError as error:
            if error.errno not in KEY_IS_GONE:
                raise
            raise Error(
                f"its key, {segments[0].key.split(':', 2)[2]}, is in no keyring within reach: "
                "add it again, or close and reopen the volume",
                Exit.FINDING,
            ) from error
        for segment in segments:
            _compare(segment, Reader(volume.node), Reader(mapping.node))


def _compare(segment: Segment, live: Reader, copy: Reader) -> None:
    """One equal block proves the key.  Others may be being written, or never have been."""
    readable = False
    for offset, size in segment.places(PLACES):
        if (expected := live.read(offset, size)) is not None:
            readable = True
            if copy.read(offset, size) == expected:
                return
    if (copy.io_errors and readable) or (live.io_errors and not readable):
        raise Failing
    if readable:
        raise Error("the key that was found is not the one in use: is the header an old copy?")
    raise Error(
        "its key cannot be checked, as no block that was tried has a valid integrity tag: "
        "if the volume is new, run this again once it is in use",
        Exit.FINDING,
    )
