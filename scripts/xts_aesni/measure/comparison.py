# SPDX-License-Identifier: GPL-2.0-only
"""The parts of `compare` that time the cipher alone: in the kernel, and through cryptsetup."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, product
from statistics import median
from typing import Any, NamedTuple

from .. import output, system
from ..errors import Error
from ..kernel import afalg, drivers
from . import bench, machine, stats

KEY_BITS = (256, 512)
DIRECTIONS = ("encrypt", "decrypt")
AF_ALG = ("af_alg", 65536)
REQUESTS = (("consecutive", 512), ("scattered", 512), ("consecutive", 4096), AF_ALG)
SAMPLES_PER_ROUND = 20

Row = dict[str, Any]  # as docs/compare.md lists its fields


class CipherCase(NamedTuple):
    part: str
    shape: str
    bytes: int
    cpus: int
    key_bits: int
    direction: str


Timed = tuple[CipherCase, stats.Speeds]  # stock's and ours


def in_kernel(pair: Sequence[str], rounds: int) -> Iterator[Timed]:
    cases = product(sorted({1, machine.describe()["cpus"]}), REQUESTS, KEY_BITS, DIRECTIONS)
    with bench.loaded() as module:
        for cpus, (shape, size), bits, op in output.track("timing the cipher alone", cases):
            # dm-crypt decrypts where the disk left the data, and encrypts into pages of its own.
            in_place = op == "decrypt" and shape != "af_alg"
            ciphers, samples = [bench.Cipher(d, bits) for d in pair], rounds * SAMPLES_PER_ROUND
            timings = module.time(ciphers, op, samples, size, shape, in_place, cpus > 1)
            stock, ours = ([stats.mb_s(size, ns) for ns in timing.ns] for timing in timings)
            yield CipherCase("kernel", shape, size, timings[0].cpus, bits, op), (stock, ours)


def by_cryptsetup(pair: Sequence[str], rounds: int) -> Iterator[Timed]:
    system.find("cryptsetup")
    afalg.require()
    sides = ([0, 1, 1, 0] * rounds)[: 2 * rounds]  # so that drift favours neither
    turns = list(product(KEY_BITS, sides))
    runs: dict[tuple[int, int], list[list[float]]] = {turn: [] for turn in turns}
    for bits, side in output.track("running cryptsetup benchmark", turns):
        runs[bits, side].append(parse(_benchmark(pair[side], bits), bits))
    for bits in KEY_BITS:
        for op, stock, ours in zip(DIRECTIONS, zip(*runs[bits, 0]), zip(*runs[bits, 1])):
            yield CipherCase("cryptsetup", *AF_ALG, 1, bits, op), (stock, ours)


def _benchmark(driver: str, key_bits: int) -> str:
    """It has no option for the driver."""
    with drivers.on_top(driver):
        afalg.by_priority(driver).close()
        result = system.run("cryptsetup", "benchmark", "--cipher=aes-xts", f"--key-size={key_bits}")
        afalg.by_priority(driver).close()
    return result.stdout


def parse(text: str, key_bits: int) -> list[float]:
    """MB/s in each direction."""
    speed = r"\s+(\d+\.\d+) MiB/s"
    found = re.search(rf"aes-xts\s+{key_bits}b{speed}{speed}", text)
    if not found or not all(map(float, found.groups())):
        last = text.strip().rpartition("\n")[2].strip()
        raise Error(f"cryptsetup benchmark gave no speed ({last!r}): try --only kernel")
    return [float(mib_s) * stats.MIB_IN_MB for mib_s in found.groups()]


def summarise(case: CipherCase, speeds: stats.Speeds) -> Row:
    row = {**case._asdict(), "samples": len(speeds[0])}
    for side, each in zip(("stock", "ours"), speeds):
        row[f"{side}_mb_s"] = round(median(each), 1)
        row[f"{side}_mib_s"] = round(median(each) / stats.MIB_IN_MB, 1)
    return row | stats.fields(*stats.spread(*speeds))


def figures(row: Row) -> list[str]:
    """The cells that every table ends with."""
    known = f"{row['ratio_low']:.2f}-{row['ratio_high']:.2f}" if row.get("samples") != 1 else ""
    return [f"{row['stock_mb_s']:.0f}", f"{row['ours_mb_s']:.0f}", f"{row['ratio']:.2f}", known]


def print_rows(rows: Sequence[Row]) -> None:
    def cells(row: Row) -> list[object]:
        sent = "64 KiB, AF_ALG" if row["shape"] == "af_alg" else f"{row['bytes']} B, {row['shape']}"
        return [sent, row["key_bits"], row["direction"], *figures(row)]

    headers = ("request", "key", "direction", "stock MB/s", "ours MB/s", "ratio", "spread")
    for (part, cpus), group in groupby(rows, lambda row: (row["part"], row["cpus"])):
        alone = f"The cipher alone, on {'one CPU' if cpus == 1 else f'{cpus} CPUs at once'}"
        output.say("", alone if part == "kernel" else "cryptsetup benchmark")
        output.print_table(headers, map(cells, group), right=headers[3:])
