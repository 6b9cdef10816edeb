# SPDX-License-Identifier: GPL-2.0-only
"""Decrypt volumes through xts_aesni and the kernel's own driver, and compare.

It only reads.  A volume stays on its driver, and may be mounted and busy:
writes under way are not mismatches.  Needs root.

exit codes: 0 the drivers agree
            1 they differ
            2 an error, such as a wrong passphrase or a failing disk
            3 no difference, but some sectors could not be compared, or the
              kernel would not confirm the drivers
"""

from __future__ import annotations

import argparse
from dataclasses import asdict
from typing import Any

from .. import arguments, output
from ..errors import Error, Exit, worst
from ..kernel import drivers
from ..output import say
from ..volumes import Closed, Volume, crosscheck, health, naming

HOLDS_KEYS = True
EXITS = {"failed": Exit.ERROR, "mismatch": Exit.FINDING, "inconclusive": Exit.UNKNOWN}


def configure(parser: argparse.ArgumentParser) -> None:
    naming.add_arguments(parser)
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument(
        "--samples",
        type=arguments.integer(2, 1_000_000),
        default=1024,
        metavar="N",
        help="how many pieces of 64 KiB, spread over each volume (default: 1024)",
    )
    amount.add_argument("--full", action="store_true", help="all of each volume")
    parser.add_argument("--driver", metavar="NAME", help="check this one (default: our best)")
    parser.add_argument(
        "--against", metavar="NAME", help="compare it with this one (default: the kernel's best)"
    )


def run(args: argparse.Namespace) -> int:
    chosen = naming.chosen(args)
    names = drivers.pair(args.driver, args.against)
    if names[0] == names[1]:
        raise Error("a driver always agrees with itself: name two different ones")
    for volume in chosen:
        volume.offer.read_keys()
    alone = len(chosen) == 1 and not args.all

    tallies = {volume.name: crosscheck.Tally() for volume in chosen}

    def work(volume: Volume) -> None:
        crosscheck.compare(volume, names, None if args.full else args.samples, tallies[volume.name])

    reports = []
    for volume, error in health.in_turn(chosen, work):
        tally = tallies[volume.name]
        result = "inconclusive" if error or tally.unreadable_bytes or tally.busy_bytes else "match"
        if error and error.code != Exit.UNKNOWN:
            result = "closed" if isinstance(error, Closed) and args.all else "failed"
        report = {
            "volume": volume.name,
            "result": "mismatch" if tally.mismatched_sectors else result,
            "reason": str(error) if error else None,
            "drivers": names,
            "volume_bytes": crosscheck.total(crosscheck.extents(volume)),
            **asdict(tally),
        }
        if alone and report["result"] == "failed":
            return Exit.ERROR
        if not args.json and report["result"] not in ("failed", "closed"):
            show(report)
        reports.append(report)

    if args.json:
        output.print_json({**(reports[0] if alone else {}), "volumes": reports})
    elif not reports:
        say("No AES-XTS volume is open.")
    return worst(EXITS.get(report["result"], Exit.OK) for report in reports)


def show(report: dict[str, Any]) -> None:
    subject = f"{report['volume']}: {' and '.join(report['drivers'])}"
    compared, size = report["compared_bytes"], report["volume_bytes"]
    extent = f"{compared:,} of {size:,} bytes ({compared / size:.2%})"
    if sectors := report["mismatched_sectors"]:
        say(f"{subject} DIFFER in {sectors:,} sectors, having compared {extent}")
        say(f"The first is at byte {report['mismatch_offsets'][0]:,}. Do not switch this volume.")
    elif compared:
        say(f"{subject} agree on {extent}")
    else:
        say(f"{subject} had nothing to compare")
    if unreadable := report["unreadable_bytes"]:
        untagged = "have no valid integrity tag, as when never written"
        why = "cannot be read: its disk gives I/O errors" if report["io_errors"] else untagged
        say(f"{unreadable:,} bytes {why}.")
    if busy := report["busy_bytes"]:
        say(f"{busy:,} bytes changed too fast to compare.")
