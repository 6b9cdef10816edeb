# SPDX-License-Identifier: GPL-2.0-only
"""The disk part of `compare`: two drivers under real dm-crypt, on one CPU."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

from .. import output
from . import bench, machine, null_disk, stats
from .comparison import Row, figures

SECTORS = (4096, 512)
PASSES_PER_ROUND = 4
SAMPLES = 20

# With these the figure is one CPU's, and not a matter of how many others wake, or how quickly.
ONE_CPU = ("same_cpu_crypt", "submit_from_crypt_cpus")

# Each kind of data: its name in a table, and how it is sent.
DATA = {
    "folios": ("cold folios", null_disk.Load("", folios=True)),
    "cold": ("cold pages", null_disk.Load("")),
    "lone": ("lone 4 KiB", null_disk.Load("", size=4096)),
    "warm": ("warm", null_disk.Load("", cold=False)),
}


class DiskCase(NamedTuple):
    key_bits: int
    data: str
    direction: str
    sector_bytes: int

    @property
    def label(self) -> tuple[str, str, int]:
        io = f"{DATA[self.data][0]} {self.direction}"
        return f"AES-{self.key_bits // 2}", io, self.sector_bytes


CELLS = [
    DiskCase(bits, data, direction, sector)
    for bits, kinds in ((512, [*DATA]), (256, ["cold", "warm"]))
    for data, sector, direction in itertools.product(kinds, SECTORS, ("read", "write"))
]
Runs = dict[DiskCase, list[list[null_disk.NullRun]]]  # stock's and ours, for each pass


def measure(pair: Sequence[str], rounds: int, cells: list[DiskCase] = CELLS) -> Runs:
    """Each pass visits every cell, so a cell's runs lie apart in time."""
    flags = ONE_CPU if (os.cpu_count() or 1) > 1 else ()
    samples = 1 if machine.describe()["emulated"] else SAMPLES
    runs: Runs = {cell: [] for cell in cells}
    with bench.loaded() as module, ExitStack() as stack:
        allowed = os.sched_getaffinity(0)
        stack.callback(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, {max(allowed)})

        disks = {}
        for bits, sector in {(cell.key_bits, cell.sector_bytes) for cell in cells}:
            # The disk keeps no data, so this job has to check the drivers' output.
            module.time([bench.Cipher(name, bits) for name in pair], "encrypt", 1, sector)
            disks[bits, sector] = [
                stack.enter_context(null_disk.mapped(name, bits, sector, flags)) for name in pair
            ]
        for cell in output.track("timing dm-crypt", cells * rounds * PASSES_PER_ROUND):
            load = DATA[cell.data][1]._replace(direction=cell.direction)
            contenders = disks[cell.key_bits, cell.sector_bytes]
            runs[cell].append(null_disk.run(module, contenders, load, samples))
    return runs


def speeds(passes: list[list[null_disk.NullRun]]) -> stats.Speeds:
    return [stock.mb_s for stock, _ in passes], [ours.mb_s for _, ours in passes]


def slowdown(runs: Runs) -> float:
    return median(run.slowdown for passes in runs.values() for pair in passes for run in pair)


def summarise(runs: Runs) -> Iterator[Row]:
    for cell, passes in runs.items():
        stock, ours = speeds(passes)
        ratio = stats.ratio(stock, ours, among=len(runs))
        yield {
            **cell._asdict(),
            "pool_mib": passes[0][0].pool_mib,
            "stock_mb_s": round(median(stock), 1),
            "ours_mb_s": round(median(ours), 1),
            **stats.fields(*ratio),
            "verdict": ratio.verdict,
        }


def print_runs(runs: Runs) -> None:
    rows = list(summarise(runs))
    headers = ("cipher", "I/O", "sector", "stock", "ours", "ratio", "interval", "verdict")
    table = [(*cell.label, *figures(row), row["verdict"]) for cell, row in zip(runs, rows)]
    output.say("", "Through dm-crypt, on one CPU and a disk that costs nothing, in MB/s")
    pool = rows[0]["pool_mib"]
    output.say(f"(128 KiB bios, but for the lone ones; cold data comes from {pool} MiB)")
    output.print_table(headers, table, right=headers[2:-1])
