# SPDX-License-Identifier: GPL-2.0-only
"""Move open volumes to xts_aesni, or back to the kernel's own driver.

Volumes may be mounted and busy, the root included.  Each keeps its flags and
settings, no header is written, and a failure or a kill leaves it working.  The
move lasts until the volume is closed, resized or refreshed.  Loads the
installed module if need be.  Needs root.

exit codes: 0 every volume is where you asked
            1 a volume cannot move now, or after `--all --to stock` something
              still holds the module
            2 an error, such as a wrong passphrase or a failing disk
            3 the kernel would not confirm a move
"""

from __future__ import annotations

import argparse
from dataclasses import asdict, dataclass

from .. import output
from ..errors import Error, Exit, worst
from ..kernel import drivers, module
from ..volumes import Closed, Volume, health, holders, move, naming, probe

HOLDS_KEYS = True
FAILURES = {Exit.ERROR: "failed", Exit.FINDING: "refused", Exit.UNKNOWN: "unconfirmed"}


@dataclass
class Switch:
    name: str
    before: str = "unknown"
    after: str = "unknown"
    result: str = "unchanged"
    reason: str | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    naming.add_arguments(parser)
    parser.add_argument(
        "--to", choices=("ours", "stock"), default="ours", help="where to (default: ours)"
    )
    parser.add_argument(
        "-n", "--dry-run", action="store_true", help="check and unlock each volume, but move none"
    )


def run(args: argparse.Namespace) -> int:
    to_move = naming.chosen(args)
    driver, sole = move.destination(args.to, args.dry_run), drivers.sole()
    outcomes = {volume.name: Switch(volume.name) for volume in to_move}
    for use in probe.survey(to_move):
        outcome = outcomes[use.volume.name]
        outcome.before = outcome.after = use.driver or "unknown"
        there = use.xts_driver == driver if args.to == "ours" else use.partly_ours is False
        if use.volume.eligible and (there or (not use.driver and sole == driver)):
            to_move.remove(use.volume)
    for volume in to_move:
        volume.offer.read_keys()  # so that a mistyped name moves none

    def work(volume: Volume) -> None:
        move.move(volume, driver, dry_run=args.dry_run)
        outcomes[volume.name].result = "would_move" if args.dry_run else "moved"
        if not args.dry_run:
            confirm(outcomes[volume.name], volume, driver)

    codes = []
    for volume, error in health.in_turn(to_move, work):
        if error:
            closed, outcome = isinstance(error, Closed), outcomes[volume.name]
            outcome.result = "closed" if closed else FAILURES[error.code]
            outcome.reason = str(error)
            codes.append(Exit.OK if closed and args.all else error.code)
    held = holders.find() if args.all and args.to == "stock" and not args.dry_run else None

    if args.json:
        described = [asdict(outcome) for outcome in outcomes.values()]
        output.print_json({"driver": driver, "volumes": described, "holders": held})
    else:
        show(list(outcomes.values()), driver, held)
    return worst([*codes, Exit.FINDING if held else Exit.OK])


def confirm(outcome: Switch, volume: Volume, driver: str) -> None:
    outcome.after = "unknown"
    if not (use := probe.examine(volume)).driver:
        raise Error(f"reloaded, but its driver is unknown: {use.why_unknown}", Exit.UNKNOWN)
    outcome.after = use.driver
    if use.xts_driver != driver:
        raise Error(f"it is on {use.driver} instead: did another program reload it?", Exit.FINDING)


def show(outcomes: list[Switch], driver: str, held: list[str] | None) -> None:
    for outcome in outcomes:
        text = {
            "moved": f"moved from {outcome.before} to {outcome.after}",
            "would_move": f"would move from {outcome.before} to {driver}",
            "unchanged": f"already on {driver if outcome.after == 'unknown' else outcome.after}",
            "closed": "closed",
        }.get(outcome.result, f"{outcome.result}; its driver is {outcome.after}")
        output.say(f"{outcome.name}: {text}")
    if not outcomes:
        output.say("No AES-XTS volume is open.")
    if held:
        output.say(f"{module.NAME} is still held by:", *(f"  {holder}" for holder in held))
    elif held is not None and module.LOADED.exists():
        output.say(f"Nothing holds {module.NAME}. New volumes get it until `rmmod {module.NAME}`.")
