# SPDX-License-Identifier: GPL-2.0-only
"""Find the driver and flags that make a volume fastest, and set them for good.

Measures each volume for about a minute while it stays in use, and never writes
to it.  Then says what to change, or that nothing helps, or that it could not
tell.  Only --apply and --undo change anything.  Needs root and fio.

exit codes: 0 nothing helps, or the change was made or undone
            1 a change is recommended, a volume cannot be changed now, or the
              change slowed some workload when it was measured again
            2 an error, such as a wrong passphrase or a failing disk
            3 it could not tell, or could not measure again after a change
"""

from __future__ import annotations

import argparse

from .. import output, volumes
from ..arguments import integer
from ..errors import Error, Exit
from ..kernel import drivers, waiting
from ..luks.flags import knows_high_priority
from ..luks.unlock import Unlocker, add_options
from ..measure import machine
from ..tune import change, choice, setups, trial
from ..tune.outcome import Outcome, show
from ..tune.setups import Setup
from ..volumes import Volume, health, move, naming

HOLDS_KEYS = True
FAILURES = {Exit.ERROR: "failed", Exit.FINDING: "refused", Exit.UNKNOWN: "unknown"}


def flag_list(text: str) -> tuple[str, ...]:
    words = {*text.lower().replace("-", "_").replace(",", " ").split()}
    if words != {"none"} and not (words and words <= {*setups.FLAGS}):
        raise argparse.ArgumentTypeError(f"{text!r} is not none, or from {', '.join(setups.FLAGS)}")
    return setups.tuned(words)


def configure(parser: argparse.ArgumentParser) -> None:
    naming.add_arguments(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--apply", action="store_true", help="make the change, make it last, and measure again"
    )
    action.add_argument("--undo", action="store_true", help="restore what was there before --apply")
    parser.add_argument(
        "-n", "--dry-run", action="store_true", help="say what --apply or --undo would do"
    )
    parser.add_argument(
        "--flags",
        type=flag_list,
        metavar="LIST",
        help=f"choose for yourself: none, or some of {', '.join(setups.FLAGS)}",
    )
    parser.add_argument(
        "--driver", metavar="NAME", help="choose for yourself: ours, stock or a driver's name"
    )
    parser.add_argument(
        "--disk", choices=("flash", "spinning"), help="what it is on (default: as the kernel says)"
    )
    parser.add_argument(
        "--rounds", type=integer(2, 100), default=8, metavar="N", help="of runs (default: 8)"
    )
    parser.add_argument(
        "--runtime",
        type=integer(10, 2000),
        default=150,
        metavar="MS",
        help="of each run (default: 150)",
    )
    waiting.add_option(parser)
    output.add_json_option(parser)
    add_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.undo and (args.driver or args.flags is not None):
        raise Error("--undo takes neither --flags nor --driver: see `xts-aesni tune --help`")
    waiting.limit = args.timeout
    chosen = naming.chosen(args)
    unlocker = Unlocker(args)
    if (args.apply or args.undo) and not args.dry_run:
        for volume in chosen:
            move.drop_leftover(volume)
    host, sole = machine.describe(), setups.sole_driver()

    outcomes = []
    for volume in health.answering_first(chosen):
        spins = volume.block.attribute("queue/rotational") == "1"
        outcome = Outcome(volume.name, args.disk or ("spinning" if spins else "flash"))
        outcomes.append(outcome)
        try:
            with health.explaining(volume):
                outcome.before = setups.present(volume, sole)
                attend(volume, outcome.before, outcome, args, unlocker)
        except Error as error:
            outcome.reason = str(error)
            if outcome.result != "applied":
                gone = isinstance(error, health.Closed) and args.all
                outcome.result = "closed" if gone else FAILURES[error.code]
        if not args.json:
            show(outcome, host["emulated"])
        if outcome.reason:
            output.note(f"{volume.name}: {outcome.reason}")

    if args.json:
        output.print_json({"machine": host, "volumes": [each.as_json() for each in outcomes]})
    elif not outcomes:
        print("No AES-XTS volume is open.")
    codes = {*map(exit_code, outcomes)}
    return next((code for code in FAILURES if code in codes), Exit.OK)


def exit_code(outcome: Outcome) -> Exit:
    for code, result in FAILURES.items():
        if outcome.result == result:
            return code
    if outcome.result == "applied":
        if outcome.reason:
            return Exit.UNKNOWN
        # Whoever chose the setup may have meant to pay for it.
        worse = outcome.verdict and choice.slows(outcome.measured_again or ())
        return Exit.FINDING if worse else Exit.OK
    codes = {choice.CHANGE: Exit.FINDING, choice.COULD_NOT_TELL: Exit.UNKNOWN}
    return codes.get(outcome.verdict or "", Exit.OK)


def attend(
    volume: Volume, now: Setup, outcome: Outcome, args: argparse.Namespace, unlocker: Unlocker
) -> None:
    if args.undo:
        undone = change.undo(volume, now, unlocker, args.dry_run)
        outcome.after, outcome.lasting = undone or (now, change.Lasting())
        done = "would_undo" if args.dry_run else "undone"
        outcome.result = done if undone else "nothing_to_undo"
        return

    effort = trial.Effort(args.rounds, args.runtime)
    if args.driver or args.flags is not None:
        flags = now.flags if args.flags is None else args.flags
        new = Setup(driver_named(args.driver or now.driver), flags)
        if setups.HIGH_PRIORITY in {*flags} - {*now.flags} and not knows_high_priority():
            raise Error(
                f"this cryptsetup could not close a volume with {setups.HIGH_PRIORITY}: "
                "upgrade to 2.8, or leave it out of --flags"
            )
    else:
        new = advise(volume, now, outcome, effort, unlocker)
        if outcome.verdict != choice.CHANGE or not (args.apply or args.dry_run):
            return

    with trial.views(volume, [*{now, new}], unlocker) as views:
        if new not in views:
            raise Error(f"this kernel has no {setups.HIGH_PRIORITY}: leave it out of --flags")
        outcome.after = new
        if not (args.apply or args.dry_run):
            outcome.samples = trial.run(volume, views, effort)
            outcome.effects = judge(outcome, outcome.samples).effects(now, new)
            return
        outcome.lasting = change.apply(
            volume, now, new, unlocker, exact=args.flags is not None, dry_run=args.dry_run
        )
        outcome.result = "would_apply" if args.dry_run else "applied"
        if new != now and not args.dry_run:
            measure_again(volume.name, now, views[now], new, outcome, effort)


def advise(
    volume: Volume, now: Setup, outcome: Outcome, effort: trial.Effort, unlocker: Unlocker
) -> Setup:
    trial.require(volume)
    names = [drivers.stock().name]
    try:
        names.append(drivers.ours().name)
    except Error as error:
        output.note(f"measuring stock alone, as {error}")
    with trial.views(volume, setups.to_try(now, names), unlocker) as views:
        outcome.samples = trial.run(volume, views, effort)

    judged = judge(outcome, outcome.samples)
    advice = judged.advise(now)
    if machine.describe()["emulated"]:
        advice = choice.Choice(choice.COULD_NOT_TELL, now)
    outcome.verdict, outcome.after, outcome.trade = advice
    outcome.effects = judged.effects(now, advice.setup)
    outcome.trade_effects = judged.effects(now, advice.trade or now)
    return advice.setup


def measure_again(
    name: str, old: Setup, view: int, new: Setup, outcome: Outcome, effort: trial.Effort
) -> None:
    """The volume itself, as it is now, against a mapping of it as it was."""
    try:
        if not (volume := volumes.read(name)):
            raise health.Closed
        with trial.itself(volume) as itself:
            samples = trial.run(volume, {new: itself, old: view}, effort)
    except Error as error:
        raise Error(f"it is changed, but was not measured again: {error}") from error
    outcome.measured_again = judge(outcome, samples).effects(old, new)
    outcome.samples = outcome.samples or samples


def judge(outcome: Outcome, samples: trial.Samples) -> choice.Judge:
    barred = () if knows_high_priority() else (setups.HIGH_PRIORITY,)
    return choice.Judge(samples, outcome.disk == "spinning", barred)


def driver_named(text: str) -> str:
    if text in ("ours", "stock"):
        return (drivers.ours() if text == "ours" else drivers.stock()).name
    return drivers.named(text).name
