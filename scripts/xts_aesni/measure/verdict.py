# SPDX-License-Identifier: GPL-2.0-only
"""When a measured difference counts as faster, slower or too noisy to tell."""

from enum import Enum
from typing import NamedTuple

FALSE_ALARM = 0.05  # the chance that noise alone gives "faster" or "slower"
WORTHWHILE = 0.03  # a smaller change is not worth acting on, however certain it is


class Verdict(Enum):
    FASTER = "faster"
    SLOWER = "slower"
    UNCLEAR = "too noisy to tell"


class Ratio(NamedTuple):
    """A new speed over an old one, and its confidence interval."""

    value: float
    low: float
    high: float

    @property
    def verdict(self) -> Verdict:
        if self.low > 1:
            return Verdict.FASTER
        return Verdict.SLOWER if self.high < 1 else Verdict.UNCLEAR
