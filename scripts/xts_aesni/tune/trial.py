# SPDX-License-Identifier: GPL-2.0-only
"""Measure setups side by side: reads on the volume's own disk, and writes on the null disk."""

from __future__ import annotations

import errno
import os
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from .. import output, system
from ..errors import Error, Exit, Unavailable
from ..kernel import mapper, mappings, waiting
from ..luks.unlock import Unlocker
from ..measure import bench, fio, machine, null_disk
from ..volumes import Volume, health, keys
from .setups import HIGH_PRIORITY, Setup

LARGE = 1 << 20
# All are random: sequential runs would each start at 0, and so read the drive's cache.
WORKLOADS = (
    fio.Workload("4 KiB, depth 1", True, 4096, 1),
    fio.Workload("4 KiB, depth 32", True, 4096, 32),
    fio.Workload("1 MiB, depth 4", True, LARGE, 4),
)
DISKS_AT_ONCE = 8
LEAST_CPU_US = 0.001  # the kernel counts in ticks, so a run can seem to have taken none


class Cell(NamedTuple):
    setup: Setup  # as acting_on() gives it
    direction: str
    workload: str


class Sample(NamedTuple):
    mb_s: float
    latency_us: float
    cpu_us: float  # the whole machine's, for one request


Samples = dict[Cell, list[Sample]]  # one for each round


class Effort(NamedTuple):
    rounds: int
    runtime_ms: int


@contextmanager
def views(
    volume: Volume, setups: Sequence[Setup], unlocker: Unlocker
) -> Iterator[dict[Setup, int]]:
    """Descriptors of second, read-only mappings.  Leaves out high_priority if the kernel must."""
    with ExitStack() as stack:
        found = {}
        with keys.available(volume, unlocker):
            for setup in setups:
                table = volume.with_flags(setup.all_flags(volume))
                try:
                    view = stack.enter_context(mappings.temporary(table, setup.driver))
                except OSError as error:
                    if error.errno != errno.EINVAL or HIGH_PRIORITY not in setup.flags:
                        raise
                else:
                    found[setup] = view.descriptor
        yield found


def require(volume: Volume) -> None:
    system.find("fio")
    if volume.block.sectors * mapper.SECTOR < LARGE:
        raise Error("it is smaller than 1 MiB, and cannot be measured: leave it out", Exit.FINDING)


def run(volume: Volume, readable: Mapping[Setup, int], effort: Effort) -> Samples:
    """Each round visits every cell, so that load which comes and goes falls on all alike."""
    require(volume)
    reads = {setup.acting_on("read"): view for setup, view in reversed([*readable.items()])}
    samples: Samples = {}

    def keep(cell: Cell, run: fio.FioRun | null_disk.NullRun) -> None:
        sample = Sample(run.mb_s, run.latency_us, max(run.cpu_us, LEAST_CPU_US))
        samples.setdefault(cell, []).append(sample)

    with ExitStack() as stack:
        writes: dict[Setup, int] = {}
        try:
            module = stack.enter_context(bench.loaded())
            writes = {
                setup: stack.enter_context(_null_disk(volume, setup))
                for setup in {setup.acting_on("write") for setup in readable}
            }
        except Unavailable as error:
            output.note(f"{volume.name}: writes are not measured: {error}")

        steps = effort.rounds * len(WORKLOADS) * (2 * len(reads) + len(writes))
        advance = stack.enter_context(output.progress(f"measuring {volume.name}", steps))
        milliseconds = 1 if machine.describe()["emulated"] else effort.runtime_ms // 2
        for _ in range(effort.rounds):
            health.require_unchanged(volume)
            order = [(s, load) for load in WORKLOADS for s in random.sample([*reads], len(reads))]
            jobs = [fio.Job(reads[setup], load, "read") for setup, load in order]
            runs = fio.run(jobs, effort.runtime_ms, _watchdog(advance, effort))
            for (setup, load), read in zip(order, runs):
                keep(Cell(setup, "read", load.label), read)

            for load in WORKLOADS:
                bios = null_disk.Load("write", load.size, load.depth)
                for first in range(0, len(writes), DISKS_AT_ONCE):
                    some = [*writes][first : first + DISKS_AT_ONCE]
                    written = null_disk.run(module, [writes[s] for s in some], bios, milliseconds)
                    for setup, write in zip(some, written):
                        keep(Cell(setup, "write", load.label), write)
                advance(len(writes))
    return samples


@contextmanager
def itself(volume: Volume) -> Iterator[int]:
    descriptor = os.open(volume.node, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _null_disk(volume: Volume, setup: Setup) -> Iterator[int]:
    main = volume.main
    if main.option("integrity"):
        raise Unavailable("the null disk has no room for integrity tags")
    flags = setup.all_flags(volume)
    with null_disk.mapped(setup.driver, main.key_bits, main.sector_size, flags) as descriptor:
        yield descriptor


def _watchdog(advance: output.Advance, effort: Effort) -> Callable[[int], None]:
    """Show fio's progress, and give up when there is none."""
    last = time.monotonic()

    def finished(jobs: int) -> None:
        nonlocal last
        if jobs:
            last = time.monotonic()
            advance(2 * jobs)  # a read's run is twice as long as a write's
        elif time.monotonic() - last > waiting.limit + effort.runtime_ms / 1000:
            raise waiting.Stalled

    return finished
