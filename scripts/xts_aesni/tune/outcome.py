# SPDX-License-Identifier: GPL-2.0-only
"""What `tune` found and did for one volume, as JSON and in words."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from ..kernel import module
from ..kernel.crypt_table import HIGH_PRIORITY
from ..luks import crypttab
from ..measure import machine
from ..output import print_table, say
from .change import Lasting
from .choice import CHANGE, COULD_NOT_TELL, NOTHING_HELPS, Effect
from .setups import Setup
from .trial import Sample, Samples

TITLES = {
    "read": "Reads, from the volume's own disk",
    "write": "Writes, to a disk that costs nothing: a real one gains less",
}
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

        fields = vars(self) | self.lasting._asdict() | {"figures": self.figures()}
        lines = (edit.line for edit in self.lasting.edits if edit.place == str(crypttab.PATH))
        fields["crypttab_line"] = next(lines, None)
        return {name: plain(fields[name]) for name in fields if name not in ("samples", "lasting")}


def show(outcome: Outcome, emulated: bool) -> None:
    if not outcome.before or not outcome.after:
        return
    say(f"{outcome.name} ({outcome.disk}) was on {outcome.before}")
    if outcome.samples:
        _show_figures(outcome, emulated)

    command = f"sudo xts-aesni tune {shlex.quote(outcome.name)}"
    steps = ", ".join(outcome.before.steps_to(outcome.after)) or "keep its driver and flags"
    retry = "" if emulated else " Repeat this on an idle machine, or with more --rounds."
    unchanged = {
        CHANGE: f"Recommended: {steps}.",
        NOTHING_HELPS: "Nothing helps without a cost." if outcome.trade else "Nothing helps.",
        COULD_NOT_TELL: f"Could not tell whether anything helps.{retry}",
        None: f"Compared: {steps}." if outcome.samples else f"Wanted: {steps}.",
    }
    done = {
        "applied": f"Applied: {steps}. To take it back: {command} --undo",
        "unchanged": "Nothing to change.",
        "taken_back": f"Taken back, as it then measured slower: {steps}.",
        "would_apply": f"Would apply: {steps}.",
        "undone": f"Undone: {steps}.",
        "would_undo": f"Would undo: {steps}.",
        "nothing_to_undo": "Nothing to undo.",
    }
    say(done.get(outcome.result) or unchanged[outcome.verdict], *_effects(outcome.effects))
    if outcome.verdict == CHANGE and outcome.result == "measured":
        say(f"To make that change: {command} --apply")
    if outcome.measured_again is not None:
        say("Measured again, after the change:", *_effects(outcome.measured_again))
    _show_lasting(outcome.lasting)
    if outcome.result == "applied" and outcome.after.driver != outcome.before.driver:
        if outcome.after.driver.startswith(module.NAME):
            say("`xts-aesni doctor` says whether it will get that driver at the next boot too.")
        else:
            say(f"When it is next opened it gets {module.NAME}, if that is loaded.")

    if trade := outcome.trade:
        steps = ", ".join(outcome.before.steps_to(trade))
        say(f"A trade, if its cost suits you: {steps}.", *_effects(outcome.trade_effects))
        if HIGH_PRIORITY in trade.flags:
            say(f"  with {HIGH_PRIORITY}, other programs wait for the CPU while the disk is busy")
        flags = ",".join(trade.flags) or "none"
        say(f"To take it: {command} --apply --driver {trade.driver} --flags {flags}")
    say("")


def _show_figures(outcome: Outcome, emulated: bool) -> None:
    headers = ("request", "driver", "flags", "MB/s", "latency, us", "CPU, us")
    for direction, title in TITLES.items():
        rows = [
            (row["workload"], row["driver"], " ".join(row["flags"]) or "none")
            + tuple(f"{row[name]:.1f}" for name in Sample._fields)
            for row in outcome.figures()
            if row["direction"] == direction
        ]
        if rows:
            say("", title)
            print_table(headers, rows, headers[3:])
        else:
            say("", "Writes were not measured, so no flag that acts on them is advised.")
    say("")
    if emulated:
        say(machine.EMULATED)
    for loop in outcome.page_caches:
        say(f"These reads timed the page cache beneath {loop}, not the disk, so they overstate")
        say(f"any gain. Turn that off first: sudo losetup --direct-io=on {loop}")


def _effects(effects: Sequence[Effect]) -> Iterator[str]:
    for finding, verb in FINDINGS.items():
        for effect in (effect for effect in effects if effect.finding == finding):
            where = "reads" if effect.direction == "read" else "writes (null disk)"
            amount = f"speed {effect.ratio - 1:+.0%}"
            if effect.measure == "cpu":
                amount = f"CPU time {1 / effect.ratio - 1:+.0%}"
            yield f"  {verb} on {where} of {effect.workload}: {amount}"
    if effects and not any(effect.finding for effect in effects):
        yield "  no clear difference"


def _show_lasting(lasting: Lasting) -> None:
    for place, line in lasting.edits:
        if place == crypttab.COMMAND_LINE:
            say(f"For the next boot, put this on {place}. If that has the same")
            say("parameter for this very volume, replace it; leave all others:", f"  {line}")
        else:
            say(f"For the next boot, change its line in {place} to this, and rebuild the")
            say("initramfs if that opens the volume:", f"  {line}")
    if flags := lasting.may_return:
        say(f"It did not get {', '.join(flags)} from its header or from a line of its own.")
        say("If rd.luks.options=, a script or a daemon such as Ceph's sets that, change it there")
        say("too, or it will come back at the next open.")
    if flags := lasting.in_header:
        say(f"Its header sets {', '.join(flags)} again at the next open. To change that, give")
        say("--apply and --flags while the volume is open for writing.")
    if flags := lasting.until_closed:
        options = " ".join(f"--perf-{flag}" for flag in flags)
        say(f"This lasts only until the volume is closed, unless it is opened with {options}.")
