# SPDX-License-Identifier: GPL-2.0-only
"""Private, read-only mappings that decrypt as a volume does, and that vanish if we are killed."""

from __future__ import annotations

import errno
import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..kernel import mapper, mappings

BLOCK = 4096  # a multiple of every sector size
LARGEST_READ = 1 << 20


class Reader:
    """Reads a block device past the page cache."""

    def __init__(self, node: str) -> None:
        self.buffer = mmap.mmap(-1, LARGEST_READ)  # for its alignment
        self.descriptor = os.open(node, os.O_RDONLY | os.O_DIRECT)

    def __enter__(self) -> Reader:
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


@contextmanager
def mapped(table: Sequence[mapper.Target], driver: str | None = None) -> Iterator[Twin]:
    """Map a table, on the given driver or else on the kernel's choice."""
    with mappings.temporary(table, driver) as mapping, Reader(mapping.node) as reader:
        yield Twin(mapping.name, reader)
