# SPDX-License-Identifier: GPL-2.0-only
"""Measure our driver against the kernel's own.

Times both under real dm-crypt, on a disk that costs nothing; then the cipher
alone, inside the kernel; then `cryptsetup benchmark` with each driver on top.
Ends with an estimate of the cores saved at the open volumes' traffic, and a
verdict: faster, slower, or too noisy to tell. Touches no volume, and puts
priorities back however it ends. Needs root.

exit codes: 0 measured, 1 a driver gave a wrong answer, 2 error, 130 interrupted
"""

from __future__ import annotations

import argparse
import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from .. import arguments, output, system, volumes
from ..errors import Error, Exit, Unavailable
from ..kernel import drivers
from ..measure import (
    bench,
    comparison,
    conclusion,
    cryptsetup_benchmark,
    disk_comparison,
    machine,
    null_disk,
    savings,
    stats,
)
from ..measure.comparison import CipherCase, Row
from ..measure.disk_comparison import CELLS

HOLDS_KEYS = True  # a volume's table names its cipher, and may hold its key
PARTS = ("disk", "kernel", "cryptsetup")
KEY_BITS = (256, 512)
DIRECTIONS = ("encrypt", "decrypt")
REQUESTS = (("consecutive", 512), ("scattered", 512), ("consecutive", 4096), ("af_alg", 65536))
SAMPLES_PER_ROUND = 20

# Rough costs, in seconds, so that the time left is about right.
CRYPTSETUP_RUN = 2.2
KERNEL_ROUND = 0.05


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rounds",
        type=arguments.integer(1, bench.MAX_ROUNDS // SAMPLES_PER_ROUND),
        default=3,
        metavar="N",
        help="how often to repeat everything; a round takes fourteen seconds (default: 3)",
    )
    parser.add_argument("--only", choices=PARTS, help="skip the other parts")
    parser.add_argument("--driver", metavar="NAME", help="measure this one (default: our best)")
    parser.add_argument(
        "--against", metavar="NAME", help="compare it with this one (default: the kernel's best)"
    )
    output.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    system.require_root()
    here = machine.describe()
    disk: disk_comparison.Runs = {}
    ciphers: dict[CipherCase, stats.Speeds] = {}
    with drivers.exclusive(), ExitStack() as stack:
        ours = drivers.named(args.driver) if args.driver else drivers.ours()
        stock = drivers.named(args.against) if args.against else drivers.stock()
        pair = (stock.name, ours.name)
        busy = machine.is_busy()
        parts, module, skipped = _prepare(args.only, stack)

        cases = list(_kernel_cases(here["cpus"]))
        seconds = {
            "disk": disk_comparison.ROUND_SECONDS,
            "kernel": len(cases) * KERNEL_ROUND,
            "cryptsetup": len(KEY_BITS) * len(pair) * CRYPTSETUP_RUN,
        }
        with output.progress("comparing", sum(seconds[p] for p in parts) * args.rounds) as advance:
            if module and "disk" in parts:
                disk = disk_comparison.measure(module, pair, CELLS, args.rounds, advance)
            if module and "kernel" in parts:
                ciphers = dict(_time_kernel(module, pair, c, args.rounds, advance) for c in cases)
            if "cryptsetup" in parts:
                ciphers = dict(_time_cryptsetup(pair, args.rounds, advance)) | ciphers
        busy |= machine.is_busy()

    busy |= bool(disk) and disk_comparison.slowdown(disk) > conclusion.BUSY_SLOWDOWN
    disk_rows = list(disk_comparison.summarise(disk))
    rows = [comparison.summarise(case, *speeds) for case, speeds in ciphers.items()]
    deciding = _deciding(parts[0], disk, ciphers)
    verdict = conclusion.draw(parts[0], deciding, disk_rows, busy, here["emulated"])
    saved = _savings(disk_rows) if disk and not here["emulated"] else None
    if args.json:
        setting = {"machine": here, "drivers": {"stock": stock.name, "ours": ours.name}}
        results = {"disk": disk_rows, "rows": rows, "skipped": skipped, "conclusion": verdict}
        output.print_json({**setting, **results, "savings": saved})
    else:
        print(output.printable(machine.summary(here)))
        print(f"stock is {stock.name}, ours is {ours.name}")
        if disk:
            disk_comparison.print_runs(disk)
        comparison.print_rows(rows)
        print("", *(each["sentence"] for each in (saved, verdict) if each), sep="\n")
    return Exit.OK


def _savings(disk: Sequence[Row]) -> Row | None:
    each = [
        savings.of_volume(volume.name, volume.main.sector_size, stat, time.monotonic(), disk)
        for volume in volumes.every()
        if volume.eligible and (stat := volume.block.attribute("stat"))
        # These get no lookahead, so no row stands for them.
        if "essiv" not in volume.main.cipher and not volume.main.option("integrity")
    ]
    return savings.total(each) if each else None


def _deciding(
    part: str, disk: disk_comparison.Runs, ciphers: dict[CipherCase, stats.Speeds]
) -> list[stats.Speeds]:
    """The part's cases that are most like a volume at work.  Scattered pages would flatter us."""
    if part == "disk":
        return [disk_comparison.speeds(disk[cell]) for cell in disk if cell.data == "folios"]
    shape = "consecutive" if part == "kernel" else "af_alg"
    return [
        speeds
        for case, speeds in ciphers.items()
        if (case.part, case.shape, case.key_bits, case.cpus) == (part, shape, 512, 1)
    ]


def _prepare(
    only: str | None, stack: ExitStack
) -> tuple[list[str], bench.Bench | None, dict[str, str]]:
    """The parts that can run, the module if they need it, and why the others cannot."""
    parts, module, skipped = [], None, {}
    for part in [only] if only else PARTS:
        try:
            if part == "cryptsetup":
                cryptsetup_benchmark.require()
            else:
                module = module or stack.enter_context(bench.loaded())
            if part == "disk":
                null_disk.require()
            parts.append(part)
        except Unavailable as error:
            skipped[part] = str(error)
    reasons = dict.fromkeys(skipped.values())
    if not parts:
        raise Error("; or else, ".join(reasons))
    for reason in reasons:
        names = " and ".join(part for part in skipped if skipped[part] == reason)
        output.note(f"skipping the {names} rows: {reason}")
    return parts, module, skipped


def _time_cryptsetup(
    pair: tuple[str, str], rounds: int, advance: output.Advance
) -> Iterator[tuple[CipherCase, stats.Speeds]]:
    for key_bits in KEY_BITS:
        runs: tuple[list[dict[str, float]], ...] = ([], [])
        for number in range(rounds):
            # Swap who goes first, so that drift favours neither.
            for side in (1, 0) if number % 2 else (0, 1):
                advance(0, f"cryptsetup benchmark, {key_bits}-bit key, {pair[side]}")
                runs[side].append(cryptsetup_benchmark.run(pair[side], key_bits))
                advance(CRYPTSETUP_RUN)
        for direction in DIRECTIONS:
            size = cryptsetup_benchmark.REQUEST_BYTES
            stock, ours = ([speeds[direction] for speeds in side] for side in runs)
            yield CipherCase("cryptsetup", "af_alg", size, 1, key_bits, direction), (stock, ours)


def _kernel_cases(all_cpus: int) -> Iterator[CipherCase]:
    for cpus, (shape, size), key_bits, direction in itertools.product(
        sorted({1, all_cpus}), REQUESTS, KEY_BITS, DIRECTIONS
    ):
        yield CipherCase("kernel", shape, size, cpus, key_bits, direction)


def _time_kernel(
    module: bench.Bench,
    pair: tuple[str, str],
    case: CipherCase,
    rounds: int,
    advance: output.Advance,
) -> tuple[CipherCase, stats.Speeds]:
    timings = module.time(
        [bench.Cipher(name, case.key_bits) for name in pair],
        case.direction,
        rounds * SAMPLES_PER_ROUND,
        case.size,
        case.shape,
        # dm-crypt decrypts where the disk left the data, and encrypts into pages of its own.
        in_place=case.direction == "decrypt" and case.shape != "af_alg",
        all_cpus=case.cpus > 1,
    )
    advance(rounds * KERNEL_ROUND, "timing requests in the kernel")
    stock, ours = ([stats.mb_s(case.size, ns) for ns in timing.ns] for timing in timings)
    return case._replace(cpus=timings[0].cpus), (stock, ours)
