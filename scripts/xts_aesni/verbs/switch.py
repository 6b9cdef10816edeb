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
from ..errors import Exit
from ..kernel import drivers
from ..volumes import Closed, Volume, health, holders, move, naming, probe

HOLDS_KEYS = True
EXITS = {"failed": Exit.ERROR, "refused": Exit.FINDING, "unconfirmed": Exit.UNKNOWN}


@dataclass
class Switch:
    name: str
    before: str = "unknown"
    after: str = "unknown"
    result: str = "closed"
    reason: str | None = str(Closed())


def configure(parser: argparse.ArgumentParser) -> None:
    naming.add_arguments(parser)
    parser.add_argument(
        "--to", choices=("ours", "stock"), default="ours", help="where to (default: ours)"
    )
    parser.add_argument(
        "-n", "--dry-run", action="store_true", help="check and unlock each volume, but move none"
    )


def run(args: argparse.Namespace) -> int:
    chosen = naming.chosen(args)
    driver, sole = move.destination(args.to, args.dry_run), drivers.sole()

    outcomes = {volume.name: Switch(volume.name) for volume in chosen}
    to_move, moved = [], []
    for use in probe.survey(chosen):
        name, before = use.volume.name, use.driver or "unknown"
        outcomes[name] = Switch(name, before, before, "unchanged", None)
        there = use.uses(driver) if args.to == "ours" else use.partly_ours is False
        if not (use.volume.eligible and (there or (not use.driver and sole == driver))):
            use.volume.offer.read_keys()  # so that a mistyped name moves none
            to_move.append(use.volume)

    def work(volume: Volume) -> None:
        move.move(volume, driver, dry_run=args.dry_run)

    for volume, error in health.in_turn(to_move, work):
        outcome = outcomes[volume.name]
        if error:
            outcome.result = "refused" if error.code == Exit.FINDING else "failed"
            outcome.result = "closed" if isinstance(error, Closed) else outcome.result
            outcome.reason = str(error)
        elif args.dry_run:
            outcome.result = "would_move"
        else:
            outcome.result, outcome.after = "unconfirmed", "unknown"
            outcome.reason = "reloaded, and then closed"  # unless confirm() sees it
            moved.append(volume)
    for use in probe.survey(moved):
        confirm(outcomes[use.volume.name], use, driver)
    for volume in moved:
        if reason := outcomes[volume.name].reason:
            output.note(f"{volume.name}: {reason}")
    held = holders.find() if args.all and args.to == "stock" and not args.dry_run else None

    if args.json:
        described = [asdict(outcome) for outcome in outcomes.values()]
        output.print_json({"driver": driver, "volumes": described, "holders": held})
    else:
        show(list(outcomes.values()), driver, held)

    results = {outcome.result for outcome in outcomes.values()}
    if held:
        results.add("refused")
    if "closed" in results and not args.all:
        results.add("failed")
    return next((code for result, code in EXITS.items() if result in results), Exit.OK)


def confirm(outcome: Switch, use: probe.Use, driver: str) -> None:
    if not use.driver:
        outcome.reason = f"reloaded, but its driver is unknown: {use.why_unknown}"
    elif use.uses(driver):
        outcome.result, outcome.after, outcome.reason = "moved", use.driver, None
    else:
        outcome.result, outcome.after = "refused", use.driver
        outcome.reason = f"it is on {use.driver} instead: did another program reload it too?"


def show(outcomes: list[Switch], driver: str, held: list[str] | None) -> None:
    for outcome in outcomes:
        text = {
            "moved": f"moved from {outcome.before} to {outcome.after}",
            "would_move": f"would move from {outcome.before} to {driver}",
            "unchanged": f"already on {driver if outcome.after == 'unknown' else outcome.after}",
            "closed": "closed",
        }.get(outcome.result, f"{outcome.result}; its driver is {outcome.after}")
        print(output.printable(f"{outcome.name}: {text}"))
    if not outcomes:
        print("No AES-XTS volume is open.")
    if held:
        print(f"{drivers.MODULE} is still held by:")
        for holder in held:
            print(f"  {output.printable(holder)}")
    elif held is not None and drivers.MODULE_FOLDER.exists():
        print(f"Nothing holds {drivers.MODULE}. New volumes get it until `rmmod {drivers.MODULE}`.")
