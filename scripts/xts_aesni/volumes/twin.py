# SPDX-License-Identifier: GPL-2.0-only
"""Private, read-only mappings that decrypt as a volume does, and that vanish if we are killed."""

import errno
import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from .. import signals, volumes
from ..kernel import drivers, mapper

PREFIX = "xts-aesni-twin-"
BLOCK = 4096  # a multiple of every sector size
LARGEST_READ = 1 << 20


class Reader:
    """Reads a block device past the page cache."""

    def __init__(self, node: str) -> None:
        self.buffer = mmap.mmap(-1, LARGEST_READ)  # for its alignment
        self.descriptor = os.open(node, os.O_RDONLY | os.O_DIRECT)

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)
        self.buffer.close()

    def read(self, offset: int, size: int) -> bytes | None:
        """None if the disk cannot read it all, or it fails its integrity check."""
        try:
            with memoryview(self.buffer)[:size] as view:
                done = os.preadv(self.descriptor, [view], offset)
        except OSError as error:
            if error.errno not in (errno.EIO, errno.EILSEQ, errno.ENODATA):
                raise
            return None
        return self.buffer[:size] if done == size else None


class Twin(NamedTuple):
    name: str
    reader: Reader


def load_on(driver: str, name: str, table: Sequence[mapper.Target], read_only: bool) -> None:
    """Load a table on the given driver.  Priorities differ only for that instant."""
    with signals.uninterrupted(), drivers.on_top(driver):
        drivers.evict_instances()
        mapper.load(name, table, read_only)


@contextmanager
def mapped(table: Sequence[mapper.Target], driver: str | None = None) -> Iterator[Twin]:
    """Map a table, on the given driver or else on the kernel's choice."""
    name = PREFIX + os.urandom(4).hex()
    blank = [mapper.Target(0, table[-1].start + table[-1].length, "error")]
    with ExitStack() as stack:
        with drivers.exclusive(), signals.uninterrupted():
            _sweep()
            device = mapper.create(name, volumes.TEMPORARY + name)
            # It gets a key only once the kernel has promised to remove it after us.
            try:
                mapper.load(name, blank, read_only=True)
                reader = stack.enter_context(Reader(device.node))
            finally:
                mapper.remove_when_closed(name)
            stack.callback(_release, name, blank)
            if driver:
                load_on(driver, name, table, read_only=True)
            else:
                mapper.load(name, table, read_only=True)
            mapper.resume(name, mapper.UDEV_IGNORE)
        yield Twin(name, reader)


def _release(name: str, blank: Sequence[mapper.Target]) -> None:
    """Let go of the key, the driver and the disk now, as the removal comes a little later."""
    mapper.load(name, blank, read_only=True)
    mapper.resume(name, mapper.UDEV_IGNORE)


def _sweep() -> None:
    """Remove a blank that a kill left.  Twins in use stay until they are closed."""
    for name in mapper.names():
        if name.startswith(PREFIX):
            with suppress(OSError):
                mapper.remove_when_closed(name)
