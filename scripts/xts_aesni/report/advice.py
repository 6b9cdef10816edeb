# SPDX-License-Identifier: GPL-2.0-only
"""Recommend a change only where its measured gain exceeds the noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .model import WORKLOADS, Advice, Change, DiskRow
from .stats import interval

# The chance that noise alone yields a piece of advice, or a warning, however many workloads it had.
FALSE_ALARM = 0.05
# A smaller gain is not worth any of the risks below, however certain it is.
WORTHWHILE_PERCENT = 3


class Option(NamedTuple):
    topic: str
    old: str
    new: str
    title: str
    command: str
    risk: str


REFRESH_RISK = (
    "The command drops each flag that you do not give again, such as --allow-discards; "
    "cryptsetup status lists them. --persistent writes the LUKS2 header; "
    "leave it out to try the flag until the volume is closed."
)


def refresh(*flags: str) -> str:
    return f"sudo cryptsetup refresh --persistent {' '.join(f'--perf-{f}' for f in flags)} NAME"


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
        "Use 4096-byte sectors",
        "sudo cryptsetup reencrypt --sector-size 4096 DEVICE",
        "This rewrites the whole volume under a new key: back it up first. The volume must be "
        "LUKS2 and open, so that cryptsetup can check that its file system has blocks and sectors "
        "of 4096 bytes or more; never force that check. On a drive with 512-byte physical sectors, "
        "a power cut can leave a sector half written. For a new volume, give --sector-size 4096 "
        "to luksFormat instead.",
    ),
    Option(
        "no_read_workqueue",
        "ours",
        "ours-inline-read",
        "Decrypt reads without the workqueue",
        refresh("no_read_workqueue"),
        "Reads are then decrypted on the CPU that completes them, often in interrupt context, "
        "which can delay other work and no longer spreads over the CPUs. " + REFRESH_RISK,
    ),
    Option(
        "no_write_workqueue",
        "ours",
        "ours-inline-write",
        "Encrypt writes without the workqueue",
        refresh("no_write_workqueue"),
        "Writes are then encrypted by the thread that submits them, and are no longer sorted, "
        "which can slow a spinning disk or a single busy writer. " + REFRESH_RISK,
    ),
)


def advise(rows: Sequence[DiskRow]) -> list[Advice]:
    advice = []
    for option in OPTIONS:
        found = changes(rows, option.old, option.new)
        gains = [c for c in found if c["low"] > 0 and c["percent"] >= WORTHWHILE_PERCENT]
        if gains:
            advice.append(
                Advice(
                    topic=option.topic,
                    title=option.title,
                    command=option.command,
                    risk=option.risk,
                    gains=gains,
                    losses=[change for change in found if change["high"] < 0],
                )
            )

    # A refresh sets exactly the flags that it is given, so the second would undo the first.
    refreshes = [item for item in advice if item["topic"].endswith("_workqueue")]
    for item in refreshes:
        item["command"] = refresh(*(each["topic"] for each in refreshes))
    return advice


def changes(rows: Sequence[DiskRow], old: str, new: str) -> list[Change]:
    """How throughput changes under each workload, from runs paired by their round."""
    before = {(r["workload"], r["direction"]): r["runs_mb_s"] for r in rows if r["setup"] == old}
    after = {(r["workload"], r["direction"]): r["runs_mb_s"] for r in rows if r["setup"] == new}
    found = []
    for (workload, direction), runs in after.items():
        logs = [math.log(b / a) for a, b in zip(before[workload, direction], runs, strict=True)]
        # Bonferroni's correction: of eight workloads, one would often look better by chance.
        mean, margin = interval(logs, 1 - FALSE_ALARM / len(after))
        # Two noisy runs can give a margin that exp() overflows on.
        percent, low, high = (
            round(math.expm1(min(log, 20)) * 100, 1) for log in (mean, mean - margin, mean + margin)
        )
        found.append(
            Change(workload=workload, direction=direction, percent=percent, low=low, high=high)
        )
    return found


def describe(change: Change) -> str:
    return (
        f"{change['percent']:+.0f}% ({change['low']:+.0f} to {change['high']:+.0f}): "
        f"{change['direction']}, {WORKLOADS[change['workload']].label}"
    )
