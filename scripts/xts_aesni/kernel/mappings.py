# SPDX-License-Identifier: GPL-2.0-only
"""dm-crypt mappings of our own, which vanish even on a kill."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import NamedTuple

from .. import signals
from . import drivers, mapper
from .blocks import Block
from .crypt_table import Segment
from .journal import MACHINE

# cryptsetup's mark on a short-lived mapping, which LVM and udev know to pass over.
TEMPORARY = "CRYPT-TEMP-"
PREFIX = "xts-aesni-temporary-"

RELEASE_SECONDS = 2


class Temporary(NamedTuple):
    name: str
    node: str
    descriptor: int  # for reading; the mapping lasts while this, or any other, is open


def throwaway(
    disk: int, cipher: str, key_bits: int = 512, sector: int = 512, flags: Sequence[str] = ()
) -> AbstractContextManager[Temporary]:
    """dm-crypt over all of an open block device, under a random key, and writable."""
    block, key = Block.opened(disk), os.urandom(key_bits // 8).hex()
    options = (*flags,) if sector == 512 else (*flags, f"sector_size:{sector}")
    segment = Segment(0, block.sectors, cipher, key, 0, block.attribute("dev"), 0, options)
    return temporary([segment.target()], read_only=False)


@contextmanager
def temporary(
    table: Sequence[mapper.Target], driver: str | None = None, read_only: bool = True
) -> Iterator[Temporary]:
    """Map a table, on the given driver or else on the kernel's choice.  udev ignores it."""
    name = PREFIX + os.urandom(4).hex()
    blank = [mapper.Target(0, table[-1].start + table[-1].length, "error")]
    with ExitStack() as stack:
        with drivers.exclusive(), signals.uninterrupted():
            # It gets a key only once the kernel has promised to remove it after us.
            with MACHINE.finally_(remove, name):
                device = mapper.create(name, TEMPORARY + name)
                mapper.load(name, blank, read_only)
                descriptor = os.open(device.node, os.O_RDONLY)
                stack.callback(os.close, descriptor)
            stack.callback(_release, name, blank)
            with drivers.on_top(driver) if driver else nullcontext():
                mapper.load(name, table, read_only)
            mapper.resume(name, mapper.UDEV_IGNORE)
        yield Temporary(name, device.node, descriptor)


def _release(name: str, blank: Sequence[mapper.Target]) -> None:
    """Let go of the key, the driver and the disk now, as the removal comes a little later."""
    # Over a stalled disk that cannot be done, and the mapping goes when the disk answers.
    with signals.uninterrupted(), suppress(InterruptedError):
        mapper.load(name, blank, read_only=True)
        mapper.resume(name, mapper.UDEV_IGNORE, RELEASE_SECONDS)


def remove(name: str) -> None:
    if mapper.query(name):
        mapper.remove_when_closed(name)
