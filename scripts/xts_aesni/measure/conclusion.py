# SPDX-License-Identifier: GPL-2.0-only
"""The sentence that `compare` ends with."""

from __future__ import annotations

from collections.abc import Sequence

from . import machine, stats
from .comparison import Row
from .verdict import WORTHWHILE, Verdict

# What each part's verdict is about.  All are for cryptsetup's default key size.
SUBJECTS = {
    "disk": "Through dm-crypt, per CPU, with AES-256 on cold data in large folios",
    "kernel": "For AES-256 alone, on cached data",
    "cryptsetup": "In cryptsetup's benchmark of AES-256",
}
# Samples that take this much longer than they would undisturbed have shared their CPU.
BUSY_SLOWDOWN = 1.25


def draw(
    part: str, cases: Sequence[stats.Speeds], disk: Sequence[Row], busy: bool, emulated: bool
) -> Row:
    """Judge the cases as one, but do not let that hide a row of `disk` that lost."""
    stock, ours = map(stats.together, zip(*cases))
    ratio = stats.ratio(stock, ours)
    verdict = Verdict.UNCLEAR if emulated else ratio.verdict

    if verdict is Verdict.UNCLEAR:
        finding = f"it is {verdict.value} whether ours is faster than stock"
    else:
        finding = f"ours is {abs(ratio.value - 1):.0%} {verdict.value} than stock"
    lost = sum(row["ratio_high"] < 1 and row["ratio"] <= 1 - WORTHWHILE for row in disk)
    if lost and verdict is not Verdict.SLOWER:
        finding += f", but it is slower in {lost} of the {len(disk)} cases"
    if busy:
        finding += "; the machine was busy, so repeat this when it is idle"

    return {
        "part": part,
        "verdict": verdict.value,
        **stats.fields(*ratio),
        "busy": busy,
        "sentence": machine.EMULATED if emulated else f"{SUBJECTS[part]}, {finding}.",
    }
