# SPDX-License-Identifier: GPL-2.0-only
"""What `tune` can change about a volume: its driver, and five of dm-crypt's flags."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..errors import Error, Exit
from ..kernel.crypt_table import HIGH_PRIORITY, NO_QUEUE, SAME_CPU, SUBMIT, TUNABLE
from ..volumes import Volume, probe

FOR_QUEUE = {"read": (SAME_CPU, HIGH_PRIORITY), "write": (SAME_CPU, SUBMIT, HIGH_PRIORITY)}


def tuned(flags: Iterable[str]) -> tuple[str, ...]:
    """Those that are ours to change, in one order."""
    return tuple(sorted({*flags} & {*TUNABLE}, key=TUNABLE.index))


class Setup(NamedTuple):
    driver: str
    flags: tuple[str, ...] = ()  # as tuned() gives them

    def __str__(self) -> str:
        return " ".join([self.driver, *self.flags])

    def acting_on(self, direction: str) -> Setup:
        """Without the flags that mean nothing to that direction: one measurement serves many."""
        if NO_QUEUE[direction] in self.flags:
            return Setup(self.driver, (NO_QUEUE[direction],))
        return Setup(self.driver, tuned({*self.flags} & {*FOR_QUEUE[direction]}))

    def toggled(self, flag: str) -> Setup:
        return Setup(self.driver, tuned({*self.flags} ^ {flag}))

    def steps_to(self, other: Setup) -> list[str]:
        steps = [f"move to {other.driver}"] if other.driver != self.driver else []
        steps += [f"set {flag}" for flag in other.flags if flag not in self.flags]
        return steps + [f"clear {flag}" for flag in self.flags if flag not in other.flags]


def present(volume: Volume, sole: str | None) -> Setup:
    """`sole` is what drivers.sole() said before we made any mapping of our own."""
    use = probe.examine(volume)
    if volume.obstacle:
        raise Error(volume.obstacle, Exit.FINDING)
    if name := use.xts_driver or sole:
        return Setup(name, tuned(volume.main.flags))
    raise Error(
        f"its driver is unknown, as {use.why_unknown or 'its segments differ'}: "
        "put every volume on one driver with `sudo xts-aesni switch --all`",
        Exit.UNKNOWN,
    )


def to_try(now: Setup, names: Iterable[str], forced: Iterable[str] = ()) -> list[Setup]:
    """The present setup, then each driver with the present flags, with none, and with each one.

    And with the one pair that keeps a write on one CPU from start to end.
    """
    choices = [now.flags, (), *((flag,) for flag in TUNABLE), (SAME_CPU, SUBMIT)]
    tried = (Setup(name, tuned([*flags, *forced])) for name in names for flags in choices)
    return list(dict.fromkeys([now, *tried]))
