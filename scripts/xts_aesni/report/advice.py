# SPDX-License-Identifier: GPL-2.0-only
"""Recommend a change only where its measured gain exceeds the noise."""

from ..measure import stats
from ..measure.stats import FASTER, SLOWER, UNCLEAR, WORTHWHILE
from .model import CELL, DIRECTIONS, WORKLOADS, Fields, index

FLAGS = "To learn which of dm-crypt's flags help a volume, run `sudo xts-aesni tune VOLUME`."

# By topic: the setup before the change and after it.
WEIGHED = {"driver": ("stock", "ours"), "sector_size": ("ours", "ours-4096")}
CHANGES = {
    "driver": {
        "title": "Move open volumes to xts_aesni",
        "command": "sudo xts-aesni switch --all",
        "risk": "I/O pauses for a moment as each volume moves. Nothing on the disk changes, and "
        "--to stock moves them back. An out-of-tree module taints the kernel.",
    },
    "sector_size": {
        "title": "Give new volumes 4096-byte sectors",
        "command": "sudo cryptsetup luksFormat --sector-size 4096 EMPTY-DEVICE",
        "risk": "For new volumes only: the command erases the device. Never convert a volume that "
        "holds data, nor copy an image or move logical volumes from one with 512-byte sectors: a "
        "file system made for those can shut down and lose writes. On a drive with 512-byte "
        "physical sectors, a power cut can leave a sector half written.",
    },
}
ENDINGS = {
    FASTER: f", but by under {WORTHWHILE:.0%}",
    UNCLEAR: "; more or longer runs on an idle machine may tell",
}


def add_to(figures: Fields) -> Fields:
    rows, advice, verdicts = index(figures["disks"], CELL), [], {}
    loads = [(workload, direction) for workload in WORKLOADS for direction in DIRECTIONS]
    for topic, setups in WEIGHED.items() if rows else ():
        gains, losses, faster = [], [], False
        for workload, direction in loads:
            old, new = (rows[setup, workload, direction]["runs_mb_s"] for setup in setups)
            ratio = stats.ratio(old, new, among=len(loads))
            percents = zip(("percent", "low", "high"), (round((r - 1) * 100, 1) for r in ratio))
            change = {"workload": workload, "direction": direction, **dict(percents)}
            faster |= ratio.verdict == FASTER
            if ratio.verdict == FASTER and ratio.value >= 1 + WORTHWHILE:
                gains.append(change)
            elif ratio.verdict == SLOWER:
                losses.append(change)
        if gains:
            advice.append({"topic": topic, **CHANGES[topic], "gains": gains, "losses": losses})
        # A gain too small to advise does not outweigh a loss.
        verdicts[topic] = SLOWER if losses and not gains else FASTER if faster else UNCLEAR
    return {**figures, "advice": advice, "verdicts": verdicts}


def unadvised(report: Fields) -> list[str]:
    """A line for each change that the advice leaves out."""
    return [
        f"{CHANGES[topic]['title']}: {verdict}{ENDINGS.get(verdict, '')}."
        for topic, verdict in report["verdicts"].items()
        if topic not in (item["topic"] for item in report["advice"])
    ]
