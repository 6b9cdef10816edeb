# SPDX-License-Identifier: GPL-2.0-only
"""From samples to speeds, intervals and verdicts.  Every speed is in MB/s."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean, geometric_mean, median, stdev
from typing import NamedTuple

FASTER, SLOWER, UNCLEAR = "faster", "slower", "too noisy to tell"
FALSE_ALARM = 0.05  # the chance that noise alone gives "faster" or "slower"
WORTHWHILE = 0.03  # a smaller change is not worth acting on, however certain it is

MB = 10**6
MIB_IN_MB = 2**20 / MB  # for cryptsetup's figures

LARGEST_LOG = 20  # keeps the interval of one run, or of two wild ones, finite

Speeds = tuple[Sequence[float], Sequence[float]]  # old and new, paired in time


class Ratio(NamedTuple):
    """A new speed over an old one, and its confidence interval."""

    value: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        return FASTER if self.low > 1 else SLOWER if self.high < 1 else UNCLEAR


def mb_s(size: float, ns: float) -> float:
    return size / MB / (ns / 1e9)


def _coverage(angle: float, freedom: int) -> float:
    """P(|T| < t), where tan(angle) = t / sqrt(freedom): Abramowitz and Stegun 26.7.3 and 26.7.4."""
    odd = freedom % 2
    term, total = math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total


@cache
def critical_t(confidence: float, freedom: int) -> float:
    """Python's own library stops short of Student's t."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _coverage(middle, freedom) < confidence else (low, middle)
    return math.tan(low) * math.sqrt(freedom)


def interval(values: Sequence[float], confidence: float = 1 - FALSE_ALARM) -> tuple[float, float]:
    """The mean of two or more values, and its margin of error."""
    error = stdev(values) / math.sqrt(len(values))
    return fmean(values), critical_t(confidence, len(values) - 1) * error


def undisturbed(times: Sequence[float]) -> float:
    """The 10th percentile.  Other load only ever adds to a time."""
    return sorted(times)[len(times) // 10]


def ratio(old: Sequence[float], new: Sequence[float], among: int = 1) -> Ratio:
    """Speeds that are paired in time, so that load which comes and goes cancels out.

    Of many comparisons, one would often differ by chance.  `among` says how many are judged
    together, and widens each interval so that they all hold at once (Bonferroni's correction).
    """
    logs = [math.log(after / before) for before, after in zip(old, new)]
    mean, margin = interval(logs, 1 - FALSE_ALARM / among) if len(logs) > 1 else (logs[0], math.inf)
    return Ratio(*(math.exp(min(log, LARGEST_LOG)) for log in (mean, mean - margin, mean + margin)))


def spread(old: Sequence[float], new: Sequence[float]) -> tuple[float, float, float]:
    """The median of paired speeds' ratios, and their 10th and 90th percentiles."""
    ratios = sorted(after / before for before, after in zip(old, new))
    tenth = len(ratios) // 10
    return median(ratios), ratios[tenth], ratios[-1 - tenth]


def fields(value: float, low: float, high: float) -> dict[str, float]:
    """A ratio and its range, as JSON gives them."""
    return {"ratio": round(value, 3), "ratio_low": round(low, 3), "ratio_high": round(high, 3)}


def together(series: Iterable[Sequence[float]]) -> list[float]:
    """Several cases' speeds as one series: the geometric mean of each round."""
    return [geometric_mean(speeds) for speeds in zip(*series)]
