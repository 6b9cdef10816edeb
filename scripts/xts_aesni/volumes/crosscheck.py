# SPDX-License-Identifier: GPL-2.0-only
"""Decrypt pieces of a volume through two drivers, and count where they differ.

Each piece is read from the disk once, and both drivers decrypt that copy.  So a write under way,
or a disk that answers differently each time, cannot cause a difference, and even a fault that
never recurs is reported.  The tags of an --integrity volume cannot be copied; there both drivers
read the disk, and a difference counts only if it lasts.
"""

from __future__ import annotations

import os
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import BinaryIO, NamedTuple

from .. import output, volumes
from ..errors import Error, Exit
from ..kernel import blocks, loop, mapper, mappings, reader
from ..kernel.crypt_table import Segment
from ..kernel.reader import Reader
from . import Volume, health, probe

SAMPLE = 64 << 10
REREADS = 32
LISTED = 100


class Piece(NamedTuple):
    segment: Segment
    offset: int  # in bytes, from the volume's start
    size: int

    def split(self, size: int) -> Iterator[Piece]:
        end = self.offset + self.size
        return (
            Piece(self.segment, at, min(size, end - at)) for at in range(self.offset, end, size)
        )


@dataclass
class Tally:
    drivers_confirmed: bool = False
    compared_bytes: int = 0
    unreadable_bytes: int = 0
    io_errors: int = 0
    busy_bytes: int = 0
    mismatched_sectors: int = 0
    mismatch_offsets: list[int] = field(default_factory=list)


def extents(volume: Volume) -> list[Piece]:
    """All of the volume that is AES-XTS."""
    return [
        Piece(segment, segment.start * mapper.SECTOR, segment.length * mapper.SECTOR)
        for segment in volume.segments
        if segment.aes_xts
    ]


def total(pieces: Iterable[Piece]) -> int:
    return sum(piece.size for piece in pieces)


def samples(whole: Sequence[Piece], count: int) -> list[Piece]:
    """About `count` pieces: both ends of each extent, and one at random from each stretch."""
    all_bytes, chosen = total(whole), []
    for segment, start, size in whole:
        slots = -(-size // SAMPLE)
        share = min(slots, max(1, count * size // all_bytes))
        picks = [
            random.randrange(slots * i // share, slots * (i + 1) // share) for i in range(share)
        ]
        for slot in sorted({0, *picks[1:-1], slots - 1}):
            chosen.append(Piece(segment, start + slot * SAMPLE, min(SAMPLE, size - slot * SAMPLE)))
    return chosen


@dataclass
class Crosscheck:
    volume: Volume
    sides: list[Reader]  # of a mapping on each driver
    copy: BinaryIO | None  # in memory, as large as the volume, and holding one piece at a time
    disks: dict[str, Reader]
    tally: Tally

    def run(self, count: int | None) -> None:
        """Check so many samples, or else everything."""
        chosen = samples(extents(self.volume), count) if count else extents(self.volume)
        pieces = (part for extent in chosen for part in extent.split(reader.LARGEST))
        count = sum(-(-extent.size // reader.LARGEST) for extent in chosen)
        for piece in output.track(f"verifying {self.volume.name}", pieces, count):
            self.check(piece)
            self.tally.io_errors = sum(r.io_errors for r in (*self.sides, *self.disks.values()))
            # Our mappings hold the key, so they must not outlast the volume's own.
            self.volume.require_open()

    def check(self, piece: Piece) -> None:
        if self.copy and not self._copy(self.copy, piece):
            if piece.size > reader.BLOCK:
                for block in piece.split(reader.BLOCK):
                    self.check(block)
            else:
                self.tally.unreadable_bytes += piece.size
            return
        first, second = (self._read(side, piece) for side in (0, 1))
        if first is not None and first == second:
            self.tally.compared_bytes += piece.size
            return
        for sector in piece.split(piece.segment.sector_size):
            if self.copy:
                start = sector.offset - piece.offset
                span = slice(start, start + sector.size)
                self._count(sector, first and first[span], second and second[span])
            else:
                self._settle(sector)

    def _copy(self, copy: BinaryIO, piece: Piece) -> bool:
        segment = piece.segment
        offset = piece.offset + (segment.offset - segment.start) * mapper.SECTOR
        data = self.disks[segment.device].read(offset, piece.size)
        if data is not None:
            size = copy.seek(0, os.SEEK_END)
            copy.truncate(0)
            copy.truncate(size)
            os.pwrite(copy.fileno(), data, piece.offset)
        return data is not None

    def _read(self, side: int, piece: Piece) -> bytes | None:
        return self.sides[side].read(piece.offset, piece.size)

    def _settle(self, sector: Piece) -> None:
        """Read a live sector until the drivers agree, or each has held to its own answer."""
        answers: tuple[set[bytes | None], ...] = (set(), set())
        for _ in range(REREADS):
            # In random order, so that a writer cannot keep step with us.
            for side in random.sample((0, 1), 2):
                answers[side].add(self._read(side, sector))
            agreed = answers[0] & answers[1]
            if data := next(filter(None, agreed), None):
                return self._count(sector, data, data)
            if answers == ({None}, {None}):
                break
        if len(answers[0]) == len(answers[1]) == 1:
            return self._count(sector, answers[0].pop(), answers[1].pop())
        self.tally.busy_bytes += sector.size
        return None

    def _count(self, sector: Piece, first: bytes | None, second: bytes | None) -> None:
        if first is None and second is None:
            self.tally.unreadable_bytes += sector.size
            return
        self.tally.compared_bytes += sector.size
        if first != second:
            self.tally.mismatched_sectors += 1
            if len(self.tally.mismatch_offsets) < LISTED:
                self.tally.mismatch_offsets.append(sector.offset)


def compare(volume: Volume, drivers: Sequence[str], count: int | None, tally: Tally) -> None:
    """If it fails, what was found until then stays in the tally."""
    table, copy, disks = list(volume.table), None, {}
    health.prepare(volume)
    with ExitStack() as stack:
        if not any(segment.option("integrity") for segment in volume.segments):
            copy = stack.enter_context(open(os.memfd_create("xts-aesni"), "r+b", 0))
            copy.truncate((table[-1].start + table[-1].length) * mapper.SECTOR)
            device = stack.enter_context(loop.attached(copy.fileno(), read_only=True))
            table = [_redirect(target, device) for target in table]
            disks = {segment.device: Reader(segment.disk.node) for segment in volume.segments}
        made = [stack.enter_context(mappings.temporary(table, name)) for name in drivers]
        uses = probe.survey([found for each in made if (found := volumes.read(each.name))])
        for use, driver in zip(uses, drivers):
            if use.driver and use.xts_driver != driver:
                raise Error(f"dm-crypt took {use.driver} instead of {driver}: name another driver")
        doubt = next((use.why_unknown for use in uses if not use.driver), None)
        tally.drivers_confirmed = not doubt
        Crosscheck(volume, [Reader(each.node) for each in made], copy, disks, tally).run(count)
    if doubt:
        raise Error(f"cannot confirm that those two drivers did the work: {doubt}", Exit.UNKNOWN)


def _redirect(target: mapper.Target, device: int) -> mapper.Target:
    if target.type != "crypt":
        return mapper.Target(target.start, target.length, "error")
    # Tweaks count from the segment's start, wherever its data lies.
    number = blocks.Block.opened(device).attribute("dev")
    return replace(Segment.parse(target), device=number, offset=target.start).target()
