# SPDX-License-Identifier: GPL-2.0-only
"""Find the driver and flags that make a volume fastest, and set them for good.

Measures each volume for about a minute while it stays in use, and never writes
to it.  Then says what to change, or that nothing helps, or that it could not
tell.  Only --apply and --undo change anything.  Needs root and fio.

exit codes: 0 nothing helps, or the change was in place, made or undone
            1 a change is recommended, a volume cannot be changed now, or the
              change was taken back, as it then slowed some workload
            2 an error, such as a wrong passphrase or a failing disk
            3 it could not tell, or could not measure again after a change
"""

import argparse
from contextlib import nullcontext

from .. import output
from ..arguments import integer
from ..errors import Error, Exit, worst
from ..kernel import drivers, settings
from ..kernel.crypt_table import HIGH_PRIORITY, SAME_CPU, TUNABLE
from ..luks.flags import knows_high_priority
from ..measure import machine
from ..tune import change, choice, setups, trial
from ..tune.outcome import Outcome, show
from ..tune.setups import Setup
from ..volumes import Closed, Volume, health, move, naming

HOLDS_KEYS = True
FAILURES = {Exit.ERROR: "failed", Exit.FINDING: "refused", Exit.UNKNOWN: "unknown"}
VERDICTS = {choice.CHANGE: Exit.FINDING, choice.COULD_NOT_TELL: Exit.UNKNOWN}


def flag_list(text: str) -> tuple[str, ...]:
    words = {*text.lower().replace("-", "_").replace(",", " ").split()}
    if words != {"none"} and not (words and words <= {*TUNABLE}):
        raise argparse.ArgumentTypeError(f"{text!r} is not none, or from {', '.join(TUNABLE)}")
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
        help=f"choose for yourself: none, or some of {', '.join(TUNABLE)}",
    )
    parser.add_argument(
        "--driver", metavar="NAME", help="choose for yourself: ours, stock or a driver's name"
    )
    parser.add_argument(
        "--disk", choices=("flash", "spinning"), help="what it is on (default: as the kernel says)"
    )
    parser.add_argument(
        "--rounds", type=integer(2, 100), metavar="N", help="of runs (default: 4 to 8, in a minute)"
    )
    parser.add_argument(
        "--runtime",
        type=integer(10, 2000),
        default=150,
        metavar="MS",
        help="of each run (default: 150)",
    )


def run(args: argparse.Namespace) -> int:
    if args.undo and (args.driver or args.flags is not None):
        raise Error("--undo takes neither --flags nor --driver: see `xts-aesni tune --help`")
    chosen = naming.chosen(args)
    driver = args.driver and move.destination(args.driver, args.dry_run)
    host, sole = machine.describe(), drivers.sole()
    found = {volume.name: Outcome(volume.name, args.disk or kind_of(volume)) for volume in chosen}

    def work(volume: Volume) -> None:
        outcome = found[volume.name]
        outcome.before = now = setups.present(volume, sole)
        outcome.page_caches = trial.page_caches(volume)
        if args.undo:
            undone = change.undo(volume, now, args.dry_run)
            outcome.after, outcome.lasting = undone or (now, change.Lasting())
            done = "would_undo" if args.dry_run else "undone"
            outcome.result = done if undone else "nothing_to_undo"
        elif driver or args.flags is not None:
            flags = now.flags if args.flags is None else [*args.flags, *volume.forced_flags]
            attend(volume, now, Setup(driver or now.driver, setups.tuned(flags)), outcome, args)
        elif (new := advise(volume, now, outcome, args)) != now and (args.apply or args.dry_run):
            attend(volume, now, new, outcome, args)

    outcomes, codes = [], []
    for volume, error in health.in_turn(chosen, work):
        outcomes.append(outcome := found[volume.name])
        outcome.reason = str(error) if error else None
        if outcome.result == "applied":
            codes.append(Exit.UNKNOWN if error else Exit.OK)
        elif isinstance(error, Closed) and args.all:
            outcome.result = "closed"
        elif error:
            outcome.result = FAILURES[error.code]
            codes.append(error.code)
        else:
            codes.append(VERDICTS.get(outcome.verdict or "", Exit.OK))
        if not args.json:
            show(outcome, host["emulated"])

    if args.json:
        output.print_json({"machine": host, "volumes": [each.as_json() for each in outcomes]})
    elif not outcomes:
        output.say("No AES-XTS volume is open.")
    return worst(codes)


def kind_of(volume: Volume) -> str:
    return "spinning" if volume.block.attribute("queue/rotational") == "1" else "flash"


def advise(volume: Volume, now: Setup, outcome: Outcome, args: argparse.Namespace) -> Setup:
    trial.require(volume)
    health.prepare(volume)
    names = [drivers.stock().name]
    try:
        names.append(drivers.ours().name if args.dry_run else move.destination("ours", False))
    except Error as error:
        output.note(f"measuring stock alone, as {error}")
    with trial.views(volume, setups.to_try(now, names, volume.forced_flags)) as views:
        outcome.samples = trial.run(volume, views, args.rounds, args.runtime)

    judged = judge(volume, outcome, outcome.samples)
    advice = judged.advise(now)
    if machine.describe()["emulated"]:
        advice = choice.Choice(choice.COULD_NOT_TELL, now)
    outcome.verdict, outcome.after, outcome.trade = advice
    outcome.effects = judged.effects(now, advice.setup)
    outcome.trade_effects = judged.effects(now, advice.trade or now)
    return advice.setup


def attend(
    volume: Volume, now: Setup, new: Setup, outcome: Outcome, args: argparse.Namespace
) -> None:
    """Compare the new setup with the present one, or change to it and then compare."""
    if HIGH_PRIORITY in {*new.flags} - {*now.flags} and not knows_high_priority():
        raise Error(
            f"this cryptsetup could not close a volume with {HIGH_PRIORITY}: "
            "upgrade to 2.8, or leave it out of --flags"
        )
    changing = args.apply or args.dry_run
    if new == now and not (changing and args.flags is not None):
        outcome.result, outcome.after = "unchanged", now
        return

    # A dry run does not load our module, and the driver has no bearing on what it checks.
    compared = [now._replace(flags=new.flags)] if args.dry_run else [now, new]
    with trial.views(volume, compared) if new != now else nullcontext({}) as views:
        if new != now and compared[-1] not in views:
            raise Error(f"this kernel has no {HIGH_PRIORITY}: leave it out of --flags")
        if not changing:
            outcome.samples = trial.run(volume, views, args.rounds, args.runtime)
            outcome.after = new
            outcome.effects = judge(volume, outcome, outcome.samples).effects(now, new)
            return

        present = change.state(volume, now)
        wanted = change.wanted(volume, present, new, exact=args.flags is not None)
        outcome.result = "unchanged"
        if change.differ(present, wanted):
            change.apply(volume, present, wanted, args.dry_run)
            outcome.result = "would_apply" if args.dry_run else "applied"
        outcome.after, outcome.lasting = new, change.lasting(volume, present, wanted)
        if new == now or args.dry_run:
            return
        try:
            # Not the volume itself, which differs from a mapping by its owner's settings too.
            samples = trial.run(volume, views, args.rounds, args.runtime)
        except Error as error:
            raise Error(f"it is changed, but was not measured again: {error}") from error

    outcome.measured_again = judge(volume, outcome, samples).effects(now, new)
    outcome.samples = outcome.samples or samples
    # Whoever chose the setup may have meant to pay for it.
    if outcome.verdict and choice.slows(outcome.measured_again):
        outcome.result, outcome.lasting = "failed", change.Lasting()
        try:
            change.apply(volume, wanted, present)
        except Error as error:
            raise Error(f"it is changed and slower, so run --undo: {error}") from error
        outcome.result = "taken_back"


def judge(volume: Volume, outcome: Outcome, samples: trial.Samples) -> choice.Judge:
    barred = [] if knows_high_priority() else [HIGH_PRIORITY]
    barred += [SAME_CPU] if settings.confined(volume.block) else []
    return choice.Judge(samples, outcome.disk == "spinning", barred)
