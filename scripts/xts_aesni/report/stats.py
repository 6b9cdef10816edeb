# SPDX-License-Identifier: GPL-2.0-only
"""Confidence intervals from a few runs.  Python's own library stops short of Student's t."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import fmean, stdev

from .model import Estimate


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
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _coverage(middle, freedom) < confidence else (low, middle)
    return math.tan(low) * math.sqrt(freedom)


def interval(values: Sequence[float], confidence: float = 0.95) -> tuple[float, float]:
    """The mean of two or more values, and its margin of error."""
    spread = stdev(values) / math.sqrt(len(values))
    return fmean(values), critical_t(confidence, len(values) - 1) * spread


def undisturbed(times: Sequence[float]) -> float:
    """The 10th percentile.  Other load only ever adds to a time."""
    return sorted(times)[len(times) // 10]


def estimate(values: Sequence[float]) -> Estimate:
    mean, margin = interval(values)
    return {"mean": round(mean, 2), "margin": round(margin, 2)}
