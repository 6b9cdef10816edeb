# SPDX-License-Identifier: GPL-2.0-only
"""Measure setups side by side: reads on the volume's own disk, and writes on the null disk."""

from __future__ import annotations

import errno
import random
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from .. import output, system
from ..errors import Error, Exit, Unavailable
from ..kernel import drivers, mapper, mappings, waiting
from ..measure import bench, fio, machine, null_disk
from ..volumes import Volume, health
from .setups import HIGH_PRIORITY, Setup

LARGE = 1 << 20
# All are random: sequential runs would each start at 0, and so read the drive's cache.
WORKLOADS = (
    fio.Workload("4 KiB, depth 1", True, 4096, 1),
    fio.Workload("4 KiB, depth 32", True, 4096, 32),
    fio.Workload("1 MiB, depth 4", True, LARGE, 4),
)
DISKS_AT_ONCE = 8
SECONDS = 60  # for a volume, unless the user sets the number of rounds
FEWEST_ROUNDS, MOST_ROUNDS = 4, 8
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
    rounds: int | None
    runtime_ms: int


@contextmanager
def views(volume: Volume, setups: Sequence[Setup]) -> Iterator[dict[Setup, int]]:
    """Descriptors of second, read-only mappings.  Leaves out high_priority if the kernel must."""
    health.prepare(volume)
    with drivers.exclusive(), ExitStack() as stack:  # so that no key is mapped while we queue
        volume.require_unchanged()
        found = {}
        for setup in setups:
            table = volume.with_flags(setup.all_flags(volume))
            try:
                view = stack.enter_context(mappings.temporary(table, setup.driver))
                found[setup] = view.descriptor
            except OSError as error:
                if error.errno != errno.EINVAL or HIGH_PRIORITY not in setup.flags:
                    raise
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

        milliseconds = 1 if machine.describe()["emulated"] else effort.runtime_ms // 2
        for _ in stack.enter_context(closing(_rounds(volume.name, effort.rounds))):
            volume.require_unchanged()
            order = [(s, load) for load in WORKLOADS for s in random.sample([*reads], len(reads))]
            jobs = [fio.Job(reads[setup], load, "read") for setup, load in order]
            runs = fio.run(jobs, effort.runtime_ms, _watchdog(volume, effort))
            for (setup, load), read in zip(order, runs):
                keep(Cell(setup, "read", load.label), read)

            for load in WORKLOADS:
                volume.require_open()
                bios = null_disk.Load("write", load.size, load.depth)
                for first in range(0, len(writes), DISKS_AT_ONCE):
                    some = [*writes][first : first + DISKS_AT_ONCE]
                    written = null_disk.run(module, [writes[s] for s in some], bios, milliseconds)
                    for setup, write in zip(some, written):
                        keep(Cell(setup, "write", load.label), write)
    return samples


def _rounds(name: str, wanted: int | None) -> Generator[None, None, None]:
    """Only the first round can tell how long one takes here, and so how many there is time for."""
    output.note(f"{name}: measuring" + ("" if wanted else " for about a minute"))
    started = time.monotonic()
    yield
    each = time.monotonic() - started
    count = wanted or max(FEWEST_ROUNDS, min(MOST_ROUNDS, round(SECONDS / each)))
    output.note(f"{name}: {count} rounds, which will take about {count * each:.0f} s in all")
    with output.progress(f"measuring {name}", count - 1) as advance:
        for _ in range(count - 1):
            yield
            advance()


def page_caches(volume: Volume) -> list[str]:
    """The loop devices beneath it that read from memory where they can."""
    return [disk.node for disk in volume.block.all_beneath() if disk.attribute("loop/dio") == "0"]


@contextmanager
def _null_disk(volume: Volume, setup: Setup) -> Iterator[int]:
    main = volume.main
    if main.option("integrity"):
        raise Unavailable("the null disk has no room for integrity tags")
    flags = setup.all_flags(volume)
    with null_disk.mapped(setup.driver, main.key_bits, main.sector_size, flags) as descriptor:
        yield descriptor


def _watchdog(volume: Volume, effort: Effort) -> Callable[[int], None]:
    """Give up when fio makes no progress, or when the volume no longer has the key that we hold."""
    last = time.monotonic()

    def finished(jobs: int) -> None:
        nonlocal last
        volume.require_open()
        if jobs:
            last = time.monotonic()
        elif time.monotonic() - last > waiting.limit + effort.runtime_ms / 1000:
            raise waiting.Stalled

    return finished
