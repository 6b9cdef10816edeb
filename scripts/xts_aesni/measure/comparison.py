# SPDX-License-Identifier: GPL-2.0-only
"""The cipher's rows of `compare`: from samples to a ratio, and from ratios to tables."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

from .. import output
from .stats import MIB_IN_MB, fields, spread

Row = dict[str, Any]  # as docs/compare.md lists its fields


class CipherCase(NamedTuple):
    part: str
    shape: str
    size: int
    cpus: int
    key_bits: int
    direction: str


def summarise(case: CipherCase, stock: Sequence[float], ours: Sequence[float]) -> Row:
    return {
        "part": case.part,
        "shape": case.shape,
        "bytes": case.size,
        "cpus": case.cpus,
        "key_bits": case.key_bits,
        "direction": case.direction,
        "samples": min(len(stock), len(ours)),
        "stock_mb_s": round(median(stock), 1),
        "ours_mb_s": round(median(ours), 1),
        "stock_mib_s": round(median(stock) / MIB_IN_MB, 1),
        "ours_mib_s": round(median(ours) / MIB_IN_MB, 1),
        **fields(*spread(stock, ours)),
    }


def print_rows(rows: Sequence[Row]) -> None:
    headers = ("request", "key", "direction", "stock MB/s", "ours MB/s", "ratio", "spread")
    for (part, cpus), group in itertools.groupby(rows, lambda row: (row["part"], row["cpus"])):
        if part == "cryptsetup":
            print("\ncryptsetup benchmark")
        else:
            print(f"\nThe cipher alone, on {'one CPU' if cpus == 1 else f'{cpus} CPUs at once'}")
        output.print_table(headers, map(_cells, group), right=headers[3:])


def _cells(row: Row) -> tuple[object, ...]:
    return (
        "64 KiB, AF_ALG" if row["shape"] == "af_alg" else f"{row['bytes']} B, {row['shape']}",
        row["key_bits"],
        row["direction"],
        f"{row['stock_mb_s']:.0f}",
        f"{row['ours_mb_s']:.0f}",
        f"{row['ratio']:.2f}",
        f"{row['ratio_low']:.2f}-{row['ratio_high']:.2f}" if row["samples"] > 1 else "",
    )
