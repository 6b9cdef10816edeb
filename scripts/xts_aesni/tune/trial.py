# SPDX-License-Identifier: GPL-2.0-only
"""Measure setups side by side: reads on the volume's own disk, and writes on the null disk."""

from __future__ import annotations

import errno
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from .. import output, system
from ..errors import Error, Exit, Unavailable
from ..kernel import drivers, mapper, mappings, waiting
from ..kernel.crypt_table import HIGH_PRIORITY
from ..measure import bench, fio, machine, null_disk
from ..volumes import Volume, health
from .setups import Setup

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


@contextmanager
def views(volume: Volume, setups: Sequence[Setup]) -> Iterator[dict[Setup, int]]:
    """Descriptors of second, read-only mappings.  Leaves out high_priority if the kernel must."""
    health.prepare(volume)
    with drivers.exclusive(), ExitStack() as stack:  # so that no key is mapped while we queue
        volume.require_unchanged()
        found = {}
        for setup in setups:
            table = volume.with_flags(setup.flags)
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


def run(volume: Volume, readable: Mapping[Setup, int], rounds: int | None, run_ms: int) -> Samples:
    """Each round visits every cell, so that load which comes and goes falls on all alike."""
    require(volume)
    reads = {setup.acting_on("read"): view for setup, view in reversed([*readable.items()])}
    samples: Samples = {}

    def keep(cell: Cell, run: fio.FioRun | null_disk.NullRun) -> None:
        sample = Sample(run.mb_s, run.latency_us, max(run.cpu_us, LEAST_CPU_US))
        samples.setdefault(cell, []).append(sample)

    def watch(overdue: float) -> None:
        volume.require_open()  # or else we hold a key that it no longer has
        if overdue > waiting.limit:
            raise waiting.Stalled

    with ExitStack() as stack:
        writes: dict[Setup, int] = {}
        try:
            if volume.main.option("integrity"):
                raise Unavailable("the null disk has no room for integrity tags")
            module = stack.enter_context(bench.loaded())
            for setup in {setup.acting_on("write") for setup in readable}:
                layout = (volume.main.key_bits, volume.main.sector_size, setup.flags)
                writes[setup] = stack.enter_context(null_disk.mapped(setup.driver, *layout))
        except Unavailable as error:
            output.note(f"{volume.name}: writes are not measured: {error}")

        milliseconds = 1 if machine.describe()["emulated"] else run_ms // 2
        for _ in _rounds(volume.name, rounds):
            volume.require_unchanged()
            order = [(s, load) for load in WORKLOADS for s in random.sample([*reads], len(reads))]
            jobs = [fio.Job(reads[setup], load, "read") for setup, load in order]
            runs = fio.run(jobs, run_ms, watch)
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


def _rounds(name: str, wanted: int | None) -> Iterator[int]:
    """Only the first round can tell how long one takes here, and so how many there is time for."""
    output.note(f"{name}: measuring" + ("" if wanted else " for about a minute"))
    started = time.monotonic()
    yield 0
    each = time.monotonic() - started
    count = wanted or max(FEWEST_ROUNDS, min(MOST_ROUNDS, round(SECONDS / each)))
    output.note(f"{name}: {count} rounds, which will take about {count * each:.0f} s in all")
    yield from output.track(f"measuring {name}", range(1, count))


def page_caches(volume: Volume) -> list[str]:
    """The loop devices beneath it that read from memory where they can."""
    return [disk.node for disk in volume.block.all_beneath() if disk.attribute("loop/dio") == "0"]
