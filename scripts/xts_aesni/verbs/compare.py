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
import time
from collections.abc import Sequence

from .. import arguments, output, system, volumes
from ..errors import Error, Exit, Unavailable
from ..kernel import drivers
from ..measure import bench, comparison, conclusion, disk_comparison, machine, stats
from ..measure.comparison import CipherCase, Row

HOLDS_KEYS = True  # a volume's table names its cipher, and may hold its key
PARTS = ("disk", "kernel", "cryptsetup")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rounds",
        type=arguments.integer(1, bench.MAX_ROUNDS // comparison.SAMPLES_PER_ROUND),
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
    here, parts, skipped = machine.describe(), [], {}
    disk: disk_comparison.Runs = {}
    ciphers: dict[CipherCase, stats.Speeds] = {}
    with drivers.exclusive():
        ours, stock = drivers.pair(args.driver, args.against)
        busy = machine.is_busy()
        for part in [args.only] if args.only else PARTS:
            try:
                if part == "disk":
                    disk = disk_comparison.measure((stock, ours), args.rounds)
                else:
                    timed = comparison.in_kernel if part == "kernel" else comparison.by_cryptsetup
                    ciphers = dict(timed((stock, ours), args.rounds)) | ciphers
                parts.append(part)
            except Unavailable as error:
                skipped[part] = str(error)
        busy |= machine.is_busy()
    if not parts:
        raise Error("; or else, ".join(dict.fromkeys(skipped.values())))
    for reason in dict.fromkeys(skipped.values()):
        names = " and ".join(part for part in skipped if skipped[part] == reason)
        output.note(f"skipping the {names} rows: {reason}")

    busy |= bool(disk) and disk_comparison.slowdown(disk) > conclusion.BUSY_SLOWDOWN
    disk_rows = list(disk_comparison.summarise(disk))
    rows = [comparison.summarise(*each) for each in ciphers.items()]
    deciding = _deciding(parts[0], disk, ciphers)
    verdict = conclusion.draw(parts[0], deciding, disk_rows, busy, here["emulated"])
    saved = _savings(disk_rows) if disk and not here["emulated"] else None
    if args.json:
        setting = {"machine": here, "drivers": {"stock": stock, "ours": ours}}
        results = {"disk": disk_rows, "rows": rows, "skipped": skipped, "conclusion": verdict}
        output.print_json({**setting, **results, "savings": saved})
    else:
        output.say(machine.summary(here), f"stock is {stock}, ours is {ours}")
        if disk:
            disk_comparison.print_runs(disk)
        comparison.print_rows(rows)
        output.say("", *(each["sentence"] for each in (saved, verdict) if each))
    return Exit.OK


def _savings(disk: Sequence[Row]) -> Row | None:
    each = [
        conclusion.saved_on(volume.name, volume.main.sector_size, stat, time.monotonic(), disk)
        for volume in volumes.every()
        if volume.eligible and (stat := volume.block.attribute("stat"))
        # These get no lookahead, so no row stands for them.
        if "essiv" not in volume.main.cipher and not volume.main.option("integrity")
    ]
    return conclusion.estimate(each) if each else None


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
