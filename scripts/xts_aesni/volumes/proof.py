# SPDX-License-Identifier: GPL-2.0-only
"""Prove that a key is the one in use.  An old copy of a header gives its name to another key."""

from collections.abc import Sequence

from ..errors import Error, Exit
from ..kernel import mapper, mappings
from ..kernel.crypt_table import Segment
from ..kernel.reader import Failing, Reader

PLACES = 16  # where a key is tried, in each segment
WRONG_KEY = "the key that was found is not the one in use: is the header an old copy?"


def decrypts_alike(live: mapper.Device, table: Sequence[mapper.Target]) -> bool:
    segments = [Segment.parse(target) for target in table if target.type == "crypt"]
    with mappings.temporary(table) as copy:
        return all(_compare(each, Reader(live.node), Reader(copy.node)) for each in segments)


def _compare(segment: Segment, live: Reader, copy: Reader) -> bool:
    """One equal block proves the key.  Others may be being written, or never have been."""
    readable = False
    for offset, size in segment.places(PLACES):
        if (expected := live.read(offset, size)) is not None:
            readable = True
            if copy.read(offset, size) == expected:
                return True
    if (copy.io_errors and readable) or (live.io_errors and not readable):
        raise Failing
    if readable:
        return False
    raise Error(
        "its key cannot be checked, as no block that was tried has a valid integrity tag: "
        "if the volume is new, run this again once it is in use",
        Exit.FINDING,
    )
