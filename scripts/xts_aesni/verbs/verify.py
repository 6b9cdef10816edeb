# SPDX-License-Identifier: GPL-2.0-only
"""Decrypt a volume through xts_aesni and the kernel's own driver, and compare.

It only reads.  The volume stays on its driver, and may be mounted and busy:
writes under way are not mismatches.  Needs root.

exit codes: 0 the drivers agree
            1 they differ
            2 an error, such as a wrong passphrase
            3 no difference, but some sectors could not be compared, or the
              kernel would not confirm the drivers
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict

from .. import arguments, output, system, volumes
from ..errors import Error, Exit
from ..kernel import drivers
from ..luks import unlock
from ..volumes import crosscheck, keys, probe, twin

HOLDS_KEYS = True
EXITS = {"match": Exit.OK, "mismatch": Exit.FINDING, "inconclusive": Exit.UNKNOWN}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("volume", metavar="VOLUME", help="a name from `status`, or a device's path")
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument(
        "--samples",
        type=arguments.integer(2, 1_000_000),
        default=1024,
        metavar="N",
        help="how many pieces of 64 KiB, spread over the volume (default: 1024)",
    )
    amount.add_argument("--full", action="store_true", help="all of the volume")
    parser.add_argument("--driver", metavar="NAME", help="check this one (default: our best)")
    parser.add_argument(
        "--against", metavar="NAME", help="compare it with this one (default: the kernel's best)"
    )
    output.add_json_option(parser)
    unlock.add_options(parser)


def run(args: argparse.Namespace) -> int:
    system.require_root()
    names = [
        (drivers.named(args.driver) if args.driver else drivers.ours()).name,
        (drivers.named(args.against) if args.against else drivers.stock()).name,
    ]
    if names[0] == names[1]:
        raise Error("a driver always agrees with itself: name two different ones")

    with ExitStack() as stack:
        volume = volumes.find(args.volume)
        unlocker = unlock.Unlocker(args)
        try:
            if volume.obstacle:
                raise Error(volume.obstacle)
            with keys.available(volume, unlocker):
                work = stack.enter_context(crosscheck.prepare(volume, names))
        except Error as error:
            raise Error(f"{volume.name}: {error}") from error
        doubt = confirm(work.twins, names)

        whole = crosscheck.extents(volume)
        chosen = whole if args.full else crosscheck.samples(whole, args.samples)
        with output.progress(f"verifying {volume.name}", total(chosen)) as advance:
            for piece in (part for extent in chosen for part in extent.split(twin.LARGEST_READ)):
                work.check(piece)
                advance(piece.size)

    tally = work.tally
    gaps = doubt or tally.unreadable_bytes or tally.busy_bytes
    result = "mismatch" if tally.mismatched_sectors else "inconclusive" if gaps else "match"
    if args.json:
        report = {"volume": volume.name, "result": result, "drivers": names}
        sizes = {"volume_bytes": total(whole), **asdict(tally)}
        output.print_json({**report, "drivers_confirmed": not doubt, **sizes})
    else:
        show(volume.name, names, total(whole), tally)
    if doubt:
        output.note(f"cannot confirm that those two drivers did the work: {doubt}")
    return EXITS[result]


def total(pieces: Iterable[crosscheck.Piece]) -> int:
    return sum(piece.size for piece in pieces)


def confirm(twins: list[twin.Twin], names: list[str]) -> str | None:
    """Make sure that we do not compare a driver with itself.  Returns why we cannot, if so."""
    sightings = probe.survey([volume for t in twins if (volume := volumes.read(t.name))])
    for seen, name in zip(sightings, names):
        if not seen.driver:
            return seen.why_unknown
        if not seen.uses(name):
            raise Error(f"dm-crypt took {seen.driver} instead of {name}: name another driver")
    return None


def show(volume: str, names: list[str], size: int, tally: crosscheck.Tally) -> None:
    subject = f"{output.printable(volume)}: {names[0]} and {names[1]}"
    extent = f"{tally.compared_bytes:,} of {size:,} bytes ({tally.compared_bytes / size:.2%})"
    if tally.mismatched_sectors:
        print(f"{subject} DIFFER in {tally.mismatched_sectors:,} sectors, having compared {extent}")
        print(f"The first is at byte {tally.mismatch_offsets[0]:,}. Do not switch this volume.")
    elif tally.compared_bytes:
        print(f"{subject} agree on {extent}")
    else:
        print(f"{subject} had nothing to compare")
    if tally.unreadable_bytes:
        print(f"{tally.unreadable_bytes:,} bytes are damaged, or were never given integrity tags.")
    if tally.busy_bytes:
        print(f"{tally.busy_bytes:,} bytes changed too fast to compare.")
