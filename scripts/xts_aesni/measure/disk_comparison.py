# SPDX-License-Identifier: GPL-2.0-only
"""The disk part of `compare`: two drivers under real dm-crypt, on one CPU."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple, TypedDict

from .. import output
from . import bench, machine, null_disk, stats

KEY_BITS = (512, 256)
SECTORS = (4096, 512)
PASSES_PER_ROUND = 4
SAMPLES = 20

# With these the figure is one CPU's, and not a matter of how many others wake, or how quickly.
ONE_CPU = ("same_cpu_crypt", "submit_from_crypt_cpus")


class DiskCase(NamedTuple):
    key_bits: int
    data: str
    sector_bytes: int
    direction: str


CELLS = [
    DiskCase(*each)
    for each in itertools.product(KEY_BITS, ("cold", "warm"), SECTORS, ("read", "write"))
]
CELL_SECONDS = 2 * SAMPLES / 1000
ROUND_SECONDS = PASSES_PER_ROUND * len(CELLS) * CELL_SECONDS

Runs = dict[DiskCase, list[list[null_disk.NullRun]]]  # stock's and ours, for each pass


class DiskRatio(TypedDict):
    key_bits: int
    data: str
    sector_bytes: int
    direction: str
    pool_mib: int
    stock_mb_s: float
    ours_mb_s: float
    ratio: float
    ratio_low: float
    ratio_high: float
    verdict: str


def measure(module: bench.Bench, pair: Sequence[str], rounds: int, advance: output.Advance) -> Runs:
    """Each pass visits every cell, so a cell's runs lie apart in time."""
    flags = ONE_CPU if (os.cpu_count() or 1) > 1 else ()
    samples = 1 if machine.describe()["emulated"] else SAMPLES
    runs: Runs = {cell: [] for cell in CELLS}
    with ExitStack() as stack:
        allowed = os.sched_getaffinity(0)
        stack.callback(os.sched_setaffinity, 0, allowed)
        os.sched_setaffinity(0, {max(allowed)})

        disks = {}
        for bits, sector in itertools.product(KEY_BITS, SECTORS):
            # The disk keeps no data, so this job has to check the drivers' output.
            module.time([bench.Cipher(name, bits) for name in pair], "encrypt", 1, sector)
            disks[bits, sector] = [
                stack.enter_context(null_disk.mapped(name, bits, sector, flags)) for name in pair
            ]
        for cell in CELLS * (rounds * PASSES_PER_ROUND):
            load = null_disk.Load(cell.direction, cold=cell.data == "cold")
            contenders = disks[cell.key_bits, cell.sector_bytes]
            runs[cell].append(null_disk.run(module, contenders, load, samples))
            advance(CELL_SECONDS, "timing dm-crypt")
    return runs


def speeds(passes: list[list[null_disk.NullRun]]) -> stats.Speeds:
    return [stock.mb_s for stock, _ in passes], [ours.mb_s for _, ours in passes]


def slowdown(runs: Runs) -> float:
    return median(run.slowdown for passes in runs.values() for pair in passes for run in pair)


def summarise(runs: Runs) -> list[DiskRatio]:
    rows = []
    for cell, passes in runs.items():
        stock, ours = speeds(passes)
        ratio = stats.ratio(stock, ours, among=len(runs))
        rows.append(
            DiskRatio(
                key_bits=cell.key_bits,
                data=cell.data,
                sector_bytes=cell.sector_bytes,
                direction=cell.direction,
                pool_mib=passes[0][0].pool_mib,
                stock_mb_s=round(median(stock), 1),
                ours_mb_s=round(median(ours), 1),
                ratio=round(ratio.value, 3),
                ratio_low=round(ratio.low, 3),
                ratio_high=round(ratio.high, 3),
                verdict=ratio.verdict.value,
            )
        )
    return rows


def print_rows(rows: Sequence[DiskRatio]) -> None:
    print("\nThrough dm-crypt, on one CPU and a disk that costs nothing, in MB/s")
    print(f"(128 KiB bios; cold data is {rows[0]['pool_mib']} MiB of pages in random order)")
    figures = ("stock", "ours", "ratio", "interval")
    table = [
        (
            f"AES-{row['key_bits'] // 2}",
            f"{row['data']} {row['direction']}",
            row["sector_bytes"],
            f"{row['stock_mb_s']:.0f}",
            f"{row['ours_mb_s']:.0f}",
            f"{row['ratio']:.2f}",
            f"{row['ratio_low']:.2f}-{row['ratio_high']:.2f}",
            row["verdict"],
        )
        for row in rows
    ]
    output.print_table(
        ("cipher", "I/O", "sector", *figures, "verdict"), table, ("sector", *figures)
    )
