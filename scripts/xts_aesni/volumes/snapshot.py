# SPDX-License-Identifier: GPL-2.0-only
"""A block device in memory, as large as a volume, that holds one piece of it at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from ..kernel import blocks, loop


class Snapshot(NamedTuple):
    device: str  # MAJOR:MINOR
    memory: int
    size: int

    def hold(self, offset: int, data: bytes) -> None:
        os.ftruncate(self.memory, 0)
        os.ftruncate(self.memory, self.size)
        os.pwrite(self.memory, data, offset)


@contextmanager
def create(size: int) -> Iterator[Snapshot]:
    with ExitStack() as stack:
        memory = os.memfd_create("xts-aesni")
        stack.callback(os.close, memory)
        os.ftruncate(memory, size)
        number = os.fstat(stack.enter_context(loop.attached(memory, read_only=True))).st_rdev
        yield Snapshot(blocks.major_minor(number), memory, size)
