# SPDX-License-Identifier: GPL-2.0-only
"""What `tune` found and did for one volume, as JSON and in words."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from .. import output
from ..kernel import drivers
from ..luks.crypttab import COMMAND_LINE
from ..measure import machine
from .change import Lasting, crypttab_line
from .choice import CHANGE, COULD_NOT_TELL, NOTHING_HELPS, Effect
from .setups import HIGH_PRIORITY, Setup
from .trial import Sample, Samples

DISKS = {"read": "volume", "write": "null"}
FINDINGS = {"gain": "gains", "loss": "loses", "possible_loss": "may lose"}


@dataclass
class Outcome:
    name: str
    disk: str  # flash or spinning
    result: str = "measured"
    reason: str | None = None
    verdict: str | None = None
    before: Setup | None = None
    after: Setup | None = None
    effects: Sequence[Effect] = ()
    trade: Setup | None = None
    trade_effects: Sequence[Effect] = ()
    measured_again: Sequence[Effect] | None = None
    lasting: Lasting = field(default_factory=Lasting)
    page_caches: Sequence[str] = ()
    samples: Samples = field(default_factory=dict)

    def figures(self) -> list[dict[str, Any]]:
        return [
            {
                "direction": cell.direction,
                "disk": DISKS[cell.direction],
                "workload": cell.workload,
                **cell.setup._asdict(),
                **{name: round(median(all), 2) for name, all in zip(Sample._fields, zip(*runs))},
            }
            for cell, runs in sorted(self.samples.items(), key=lambda item: item[0][::-1])
        ]

    def as_json(self) -> dict[str, Any]:
        def plain(value: Any) -> Any:
            if hasattr(value, "_asdict"):
                return value._asdict()
            return [*map(plain, value)] if isinstance(value, (list, tuple)) else value

        fields = {name: plain(value) for name, value in vars(self).items() if name != "samples"}
        del fields["lasting"]
        fields |= {name: plain(value) for name, value in self.lasting._asdict().items()}
        fields["crypttab_line"] = crypttab_line(self.lasting.edits)
        return {**fields, "figures": self.figures()}


def show(outcome: Outcome, emulated: bool) -> None:
    if not outcome.before or not outcome.after:
        return
    _say(f"{outcome.name} ({outcome.disk}) was on {outcome.before}")
    _show_figures(outcome)
    if emulated and outcome.samples:
        print(machine.EMULATED)
    for loop in outcome.page_caches if outcome.samples else ():
        print(f"These reads timed the page cache beneath {loop}, not the disk, so they overstate")
        print(f"any gain. Turn that off first: sudo losetup --direct-io=on {loop}")

    steps = ", ".join(outcome.before.steps_to(outcome.after)) or "keep its driver and flags"
    retry = "" if emulated else " Repeat this on an idle machine, or with more --rounds."
    unchanged = {
        CHANGE: f"Recommended: {steps}.",
        NOTHING_HELPS: "Nothing helps without a cost." if outcome.trade else "Nothing helps.",
        COULD_NOT_TELL: f"Could not tell whether anything helps.{retry}",
        None: f"Compared: {steps}." if outcome.samples else f"Wanted: {steps}.",
    }
    done = {
        "applied": f"Applied: {steps}. To take it back: {_command(outcome, '--undo')}",
        "unchanged": "Nothing to change.",
        "taken_back": f"Taken back, as it then measured slower: {steps}.",
        "would_apply": f"Would apply: {steps}.",
        "undone": f"Undone: {steps}.",
        "would_undo": f"Would undo: {steps}.",
        "nothing_to_undo": "Nothing to undo.",
    }
    _say(done.get(outcome.result) or unchanged[outcome.verdict])
    _show_effects(outcome.effects)
    if outcome.verdict == CHANGE and outcome.result == "measured":
        _say(f"To make that change: {_command(outcome, '--apply')}")
    if outcome.measured_again is not None:
        print("Measured again, after the change:")
        _show_effects(outcome.measured_again)
    _show_lasting(outcome, outcome.before, outcome.after)

    if trade := outcome.trade:
        _say(f"A trade, if its cost suits you: {', '.join(outcome.before.steps_to(trade))}.")
        _show_effects(outcome.trade_effects)
        if HIGH_PRIORITY in trade.flags:
            print(f"  with {HIGH_PRIORITY}, other programs wait for the CPU while the disk is busy")
        options = f"--apply --driver {trade.driver} --flags {','.join(trade.flags) or 'none'}"
        _say(f"To take it: {_command(outcome, options)}")
    print(flush=True)


def _say(text: str) -> None:
    print(output.printable(text))


def _command(outcome: Outcome, options: str) -> str:
    return f"sudo xts-aesni tune {shlex.quote(outcome.name)} {options}"


def _show_figures(outcome: Outcome) -> None:
    titles = {
        "read": "Reads, from the volume's own disk",
        "write": "Writes, to a disk that costs nothing: a real one gains less",
    }
    headers = ("request", "driver", "flags", "MB/s", "latency, us", "CPU, us")
    for direction, title in titles.items():
        rows = [
            (row["workload"], row["driver"], " ".join(row["flags"]) or "none")
            + tuple(f"{row[name]:.1f}" for name in Sample._fields)
            for row in outcome.figures()
            if row["direction"] == direction
        ]
        if rows:
            print(f"\n{title}")
            output.print_table(headers, rows, headers[3:])
        elif outcome.samples:
            print("\nWrites were not measured, so no flag that acts on them is advised.")
    if outcome.samples:
        print()


def _show_effects(effects: Sequence[Effect]) -> None:
    for finding, verb in FINDINGS.items():
        for effect in (effect for effect in effects if effect.finding == finding):
            where = "reads" if effect.direction == "read" else "writes (null disk)"
            amount = f"speed {effect.ratio - 1:+.0%}"
            if effect.measure == "cpu":
                amount = f"CPU time {1 / effect.ratio - 1:+.0%}"
            print(f"  {verb} on {where} of {effect.workload}: {amount}")
    if effects and not any(effect.finding for effect in effects):
        print("  no clear difference")


def _show_lasting(outcome: Outcome, before: Setup, after: Setup) -> None:
    for place, line in outcome.lasting.edits:
        if place == COMMAND_LINE:
            print(f"For the next boot, put this on {place}. If that has the same")
            print("parameter for this very volume, replace it; leave all others:")
        else:
            print(f"For the next boot, change its line in {place} to this, and rebuild the")
            print("initramfs if that opens the volume:")
        _say(f"  {line}")
    if flags := outcome.lasting.may_return:
        print(f"It did not get {', '.join(flags)} from its header or from a line of its own.")
        print("If rd.luks.options=, a script or a daemon such as Ceph's sets that, change it there")
        print("too, or it will come back at the next open.")
    if flags := outcome.lasting.in_header:
        print(f"Its header sets {', '.join(flags)} again at the next open. To change that, give")
        print("--apply and --flags while the volume is open for writing.")
    if flags := outcome.lasting.until_closed:
        options = " ".join(f"--perf-{flag}" for flag in flags)
        print(f"This lasts only until the volume is closed, unless it is opened with {options}.")
    if outcome.result == "applied" and after.driver != before.driver:
        if after.driver.startswith(drivers.MODULE):
            print("`xts-aesni doctor` says whether it will get that driver at the next boot too.")
        else:
            print(f"When it is next opened it gets {drivers.MODULE}, if that is loaded.")
