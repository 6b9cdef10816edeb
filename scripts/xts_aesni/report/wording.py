# SPDX-License-Identifier: GPL-2.0-only
"""Figures and cautions, as both the page and the terminal put them."""

from __future__ import annotations

from ..measure import machine
from .model import WORKLOADS, Fields


def number(value: float) -> str:
    """Three significant digits, but never fewer than the whole part has."""
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def plus_minus(estimate: Fields) -> str:
    decimals = len(number(estimate["mean"]).partition(".")[2])
    return f"{estimate['mean']:.{decimals}f} ± {estimate['margin']:.{decimals}f}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.{1 if share < 0.1 else 0}%}"


def describe(change: Fields) -> str:
    amount = "{percent:+.0f}% ({low:+.0f} to {high:+.0f})".format_map(change)
    return f"{amount}: {change['direction']}, {WORKLOADS[change['workload']].label}"


def cautions(report: Fields) -> list[str]:
    found = []
    backing = report["backing"]
    if report["machine"]["emulated"]:
        found.append(machine.EMULATED)
    if backing and report["machine"]["cpu"] == machine.UML:
        found.append(
            "User-Mode Linux runs ciphers at full speed, but its system calls and task switches "
            "are very slow, and they dominate the figures for small disk requests."
        )
    if backing and backing["folder"] is None:
        found.append(
            "A RAM disk shows the most that encryption can cost. A real drive hides some of that: "
            "measure yours with --dir."
        )
    elif backing and backing.get("in_ram"):
        found.append(
            "The folder is held in RAM, so the disk figures and the advice are not those of a "
            "drive: give --dir a folder on the drive."
        )
    elif backing and not backing["direct_io"]:
        found.append(
            "The folder does not allow direct I/O in 512-byte sectors, so the disk figures "
            "are those of the page cache, not of the drive."
        )
    if backing and backing.get("encrypted"):
        found.append(
            "The folder is already encrypted, so the unencrypted figures include one layer of "
            "encryption and the rest two. That distorts the cost and the advice: give --dir a "
            "folder on an unencrypted part of the drive."
        )
    return found
