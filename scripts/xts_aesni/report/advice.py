# SPDX-License-Identifier: GPL-2.0-only
"""Recommend a change only where its measured gain exceeds the noise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from ..measure import stats
from ..measure.verdict import WORTHWHILE, Ratio, Verdict
from .model import WORKLOADS, Advice, Change, DiskRow, Figures, Report


class Option(NamedTuple):
    topic: str
    old: str
    new: str
    title: str
    command: str
    risk: str


FLAGS = "To learn which of dm-crypt's flags help a volume, run `sudo xts-aesni tune VOLUME`."

OPTIONS = (
    Option(
        "driver",
        "stock",
        "ours",
        "Move open volumes to xts_aesni",
        "sudo xts-aesni switch --all",
        "I/O pauses for a moment as each volume moves. Nothing on the disk changes, and "
        "--to stock moves them back. An out-of-tree module taints the kernel.",
    ),
    Option(
        "sector_size",
        "ours",
        "ours-4096",
        "Give new volumes 4096-byte sectors",
        "sudo cryptsetup luksFormat --sector-size 4096 EMPTY-DEVICE",
        "For new volumes only: the command erases the device. Never convert a volume that holds "
        "data, nor copy an image or move logical volumes from one with 512-byte sectors: a file "
        "system made for those can shut down and lose writes. On a drive with 512-byte physical "
        "sectors, a power cut can leave a sector half written.",
    ),
)


def add_to(figures: Figures) -> Report:
    rows = figures["disks"]
    return cast(Report, {**figures, "advice": advise(rows), "verdicts": verdicts(rows)})


def advise(rows: Sequence[DiskRow]) -> list[Advice]:
    advice = []
    for option in OPTIONS:
        found = _ratios(rows, option)
        gains = [
            _change(*load, ratio)
            for load, ratio in found.items()
            if ratio.verdict is Verdict.FASTER and ratio.value >= 1 + WORTHWHILE
        ]
        losses = [_change(*load, r) for load, r in found.items() if r.verdict is Verdict.SLOWER]
        if gains:
            advice.append(
                Advice(
                    topic=option.topic,
                    title=option.title,
                    command=option.command,
                    risk=option.risk,
                    gains=gains,
                    losses=losses,
                )
            )
    return advice


def verdicts(rows: Sequence[DiskRow]) -> dict[str, str]:
    """By topic.  A gain too small to advise does not outweigh a loss."""
    advised = {item["topic"] for item in advise(rows)}
    found = {}
    for option in OPTIONS if rows else ():
        seen = {ratio.verdict for ratio in _ratios(rows, option).values()}
        if Verdict.SLOWER in seen and option.topic not in advised:
            found[option.topic] = Verdict.SLOWER.value
        elif Verdict.FASTER in seen:
            found[option.topic] = Verdict.FASTER.value
        else:
            found[option.topic] = Verdict.UNCLEAR.value
    return found


def unadvised(rows: Sequence[DiskRow]) -> list[str]:
    """A line for each change that advise() leaves out."""
    endings = {
        Verdict.FASTER: f", but by under {WORTHWHILE:.0%}",
        Verdict.SLOWER: "",
        Verdict.UNCLEAR: "; more or longer runs on an idle machine may tell",
    }
    advised, judged = {item["topic"] for item in advise(rows)}, verdicts(rows)
    return [
        f"{option.title}: {judged[option.topic]}{endings[Verdict(judged[option.topic])]}."
        for option in OPTIONS
        if option.topic in judged.keys() - advised
    ]


def _ratios(rows: Sequence[DiskRow], option: Option) -> dict[tuple[str, str], Ratio]:
    """How throughput changes under each workload and direction, from runs paired by their round."""
    before, after = (
        {(r["workload"], r["direction"]): r["runs_mb_s"] for r in rows if r["setup"] == setup}
        for setup in (option.old, option.new)
    )
    return {load: stats.ratio(before[load], after[load], among=len(after)) for load in after}


def _change(workload: str, direction: str, ratio: Ratio) -> Change:
    percent, low, high = (round((each - 1) * 100, 1) for each in ratio)
    return Change(workload=workload, direction=direction, percent=percent, low=low, high=high)


def describe(change: Change) -> str:
    return (
        f"{change['percent']:+.0f}% ({change['low']:+.0f} to {change['high']:+.0f}): "
        f"{change['direction']}, {WORKLOADS[change['workload']].label}"
    )
