# SPDX-License-Identifier: GPL-2.0-only
"""From samples to advice: what to change, or that nothing helps, or that we could not tell."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..kernel.crypt_table import HIGH_PRIORITY, NO_QUEUE, SUBMIT, TUNABLE
from ..measure import stats
from ..measure.stats import WORTHWHILE
from .setups import Setup
from .trial import Cell, Samples

CHANGE, NOTHING_HELPS, COULD_NOT_TELL = "change", "nothing_helps", "could_not_tell"
LARGE = 0.10  # a gain or a loss that noise must not be left to hide


class Effect(NamedTuple):
    """What a change does to one workload.  A ratio above 1 is better, for CPU time too."""

    direction: str
    workload: str
    measure: str  # speed or cpu
    ratio: float
    low: float
    high: float
    finding: str | None  # gain, loss or possible_loss


class Choice(NamedTuple):
    verdict: str
    setup: Setup  # the best that slows no workload
    trade: Setup | None = None  # faster than that on the whole, at some cost


class Judge:
    def __init__(self, samples: Samples, spinning: bool, barred: Sequence[str] = ()) -> None:
        self._samples = samples
        self._spinning = spinning
        # The flags never to set.  These two leave writes unsorted, and the null disk has no head.
        self._barred = {*barred, NO_QUEUE["write"], SUBMIT} if spinning else {*barred}
        self._loads = list(dict.fromkeys(cell[1:] for cell in samples))
        self._drivers = list(dict.fromkeys(cell.setup.driver for cell in samples))
        self.writes_measured = any(cell.direction == "write" for cell in samples)

    def effects(self, old: Setup, new: Setup) -> list[Effect]:
        return [
            self._effect(before, after, measure)
            for before, after in zip(self._cells(old), self._cells(new))
            for measure in ("speed", "cpu")
            if before != after
        ]

    def advise(self, now: Setup) -> Choice:
        best = self._climb([now], may_lose=False)
        trade = self._climb([now, best], may_lose=True)
        if best != now:
            verdict = CHANGE
        elif all(self._ruled_out(now, other) for other in self._neighbours(now, may_lose=False)):
            verdict = NOTHING_HELPS
        else:
            verdict = COULD_NOT_TELL
        return Choice(verdict, best, None if trade == best else trade)

    def _cells(self, setup: Setup) -> list[Cell]:
        return [Cell(setup.acting_on(way), way, workload) for way, workload in self._loads]

    def _effect(self, before: Cell, after: Cell, measure: str) -> Effect:
        old, new = (
            [run.mb_s if measure == "speed" else 1 / run.cpu_us for run in self._samples[cell]]
            for cell in (before, after)
        )
        # A gain has to stand out among all the comparisons.  A loss is believed more readily.
        alone, among_all = stats.ratio(old, new), stats.ratio(old, new, 2 * len(self._samples))
        finding = None
        if among_all.low > 1 and alone.value >= 1 + WORTHWHILE:
            # A spinning disk sets the pace of its writes, however fast the null disk takes them.
            if not (self._spinning and (before.direction, measure) == ("write", "speed")):
                finding = "gain"
        elif alone.value <= 1 - WORTHWHILE:
            finding = "loss" if alone.high < 1 else "possible_loss"
        return Effect(before.direction, before.workload, measure, *alone, finding)

    def _climb(self, start: Sequence[Setup], may_lose: bool) -> Setup:
        """One change at a time, so that none gets by on the gain of another."""
        path = list(start)
        while better := [
            other
            for other in self._neighbours(path[-1], may_lose)
            if other not in path
            and all(_pays(self.effects(old, other), may_lose) for old in (path[0], path[-1]))
        ]:
            path.append(max(better, key=lambda other: self._score(path[-1], other)))
        return path[-1]

    def _score(self, old: Setup, new: Setup) -> float:
        """Of two that are as fast, the one with fewer flags wins."""
        return _overall(self.effects(old, new)) - WORTHWHILE * len(new.flags)

    def _neighbours(self, setup: Setup, may_lose: bool) -> Iterator[Setup]:
        """The measured setups that are one change away, if we can see what that change costs."""
        others = [Setup(name, setup.flags) for name in self._drivers if name != setup.driver]
        for flag in TUNABLE:
            if flag == HIGH_PRIORITY and not may_lose:
                continue  # other programs pay for it
            if flag in self._barred and flag not in setup.flags:
                continue
            if flag == NO_QUEUE["read"] or self.writes_measured:
                others.append(setup.toggled(flag))
        return (other for other in others if {*self._cells(other)} <= self._samples.keys())

    def _ruled_out(self, old: Setup, new: Setup) -> bool:
        speeds = [effect for effect in self.effects(old, new) if effect.measure == "speed"]
        counted = [e for e in speeds if not (self._spinning and e.direction == "write")]
        return any(e.finding == "loss" for e in speeds) or all(e.high < 1 + LARGE for e in counted)


def slows(effects: Sequence[Effect]) -> bool:
    return any(e.finding == "loss" or e.ratio < 1 - LARGE for e in effects if e.measure == "speed")


def _pays(effects: Sequence[Effect], may_lose: bool) -> bool:
    if not any(effect.finding == "gain" for effect in effects):
        return False
    return _overall(effects) > 0 if slows(effects) and may_lose else not slows(effects)


def _overall(effects: Sequence[Effect]) -> float:
    return sum(math.log(effect.ratio) for effect in effects if effect.measure == "speed")
