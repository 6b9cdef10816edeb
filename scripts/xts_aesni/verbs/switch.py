# SPDX-License-Identifier: GPL-2.0-only
"""Move open volumes to xts_aesni, or back to the kernel's own driver.

Volumes may be mounted and busy, the root included.  Each keeps its flags, no
header is written, and a failure or a kill leaves it working.  The move lasts
until the volume is closed.  Needs root.

exit codes: 0 every volume is where you asked
            1 a volume cannot move, or after `--all --to stock` something
              still holds the module
            2 an error, such as a wrong passphrase
            3 the kernel would not confirm a move
"""

from __future__ import annotations

import argparse
from dataclasses import asdict, dataclass

from .. import output, system, volumes
from ..errors import Error, Exit
from ..kernel import drivers
from ..luks import unlock
from ..volumes import holders, move, probe

HOLDS_KEYS = True
EXITS = {"failed": Exit.ERROR, "refused": Exit.FINDING, "unconfirmed": Exit.UNKNOWN}


@dataclass
class Outcome:
    name: str
    before: str
    after: str
    result: str = "unchanged"
    reason: str | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "volumes", nargs="*", metavar="VOLUME", help="a name from `status`, or a device's path"
    )
    parser.add_argument("--all", action="store_true", help="every open AES-XTS volume")
    parser.add_argument(
        "--to", choices=("ours", "stock"), default="ours", help="where to (default: ours)"
    )
    output.add_json_option(parser)
    unlock.add_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.all == bool(args.volumes):
        raise Error("name some volumes or pass --all, but not both: see `xts-aesni status`")
    system.require_root()
    if args.all:
        chosen = [volume for volume in volumes.every() if volume.main.aes_xts]
    else:
        chosen = list(dict.fromkeys(map(volumes.find, args.volumes)))
    driver = drivers.ours() if args.to == "ours" else drivers.stock()
    unlocker = unlock.Unlocker(args)
    outcomes = [attempt(seen, driver, unlocker) for seen in probe.survey(chosen)]
    confirm([outcome for outcome in outcomes if outcome.result == "unconfirmed"], driver)
    held = holders.find() if args.all and args.to == "stock" else None

    if args.json:
        described = [asdict(outcome) for outcome in outcomes]
        output.print_json({"driver": driver.name, "volumes": described, "holders": held})
    else:
        show(outcomes, held)
    for outcome in outcomes:
        if outcome.reason:
            output.note(f"{outcome.name}: {outcome.reason}")
    results = {outcome.result for outcome in outcomes} | ({"refused"} if held else set())
    return next((code for result, code in EXITS.items() if result in results), Exit.OK)


def attempt(
    seen: probe.Sighting, driver: drivers.Driver, unlocker: unlock.Unlocker
) -> Outcome:
    volume = seen.volume
    outcome = Outcome(volume.name, seen.driver or "unknown", seen.driver or "unknown")
    there = seen.uses(driver.name) if driver.ours else seen.partly_ours is False
    try:
        if there and volume.main.aes_xts:
            move.drop_leftover(volume)
        else:
            move.move(volume, driver.name, unlocker)
            outcome.result, outcome.after = "unconfirmed", "unknown"
    except Error as error:
        outcome.result = "refused" if error.code == Exit.FINDING else "failed"
        outcome.reason = str(error)
    except OSError as error:
        outcome.result, outcome.reason = "failed", f"{error}: see `dmesg` for the kernel's reason"
    return outcome


def confirm(outcomes: list[Outcome], driver: drivers.Driver) -> None:
    still_open = [volume for o in outcomes if (volume := volumes.read(o.name))]
    sightings = {seen.volume.name: seen for seen in probe.survey(still_open)}
    for outcome in outcomes:
        seen = sightings.get(outcome.name)
        if not seen or not seen.driver:
            why = seen.why_unknown if seen else "it has been closed"
            outcome.reason = f"reloaded, but its driver is unknown: {why}"
        elif seen.uses(driver.name):
            outcome.result, outcome.after = "moved", seen.driver
        else:
            outcome.result, outcome.after = "refused", seen.driver
            outcome.reason = f"the kernel gave it {seen.driver} instead: unload that driver first"


def show(outcomes: list[Outcome], held: list[str] | None) -> None:
    for outcome in outcomes:
        if outcome.result == "moved":
            text = f"moved from {outcome.before} to {outcome.after}"
        elif outcome.result == "unchanged":
            text = f"already on {outcome.after}"
        else:
            text = f"{outcome.result}; its driver is {outcome.after}"
        print(output.printable(f"{outcome.name}: {text}"))
    if not outcomes:
        print("No AES-XTS volume is open.")
    if held:
        print(f"{drivers.MODULE} is still held by:")
        for holder in held:
            print(f"  {output.printable(holder)}")
    elif held is not None and holders.MODULE.exists():
        print(f"Nothing holds {drivers.MODULE}. New volumes get it until `rmmod {drivers.MODULE}`.")
