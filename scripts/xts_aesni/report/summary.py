# SPDX-License-Identifier: GPL-2.0-only
"""A report's main figures, for the terminal."""

import textwrap

from .. import output
from ..measure import machine
from . import advice
from .model import CASE, CELL, DIRECTIONS, MODES, OPS, WORKLOADS, Fields, index
from .wording import cautions, describe, number, percent, plus_minus

SECTORS = {512: ("stock", "ours"), 4096: ("stock-4096", "ours-4096")}


def show(report: Fields) -> None:
    drivers = "stock is {stock}, ours is {ours}".format_map(report["drivers"])
    output.say(machine.summary(report["machine"]), drivers)
    if report["ciphers"]:
        _ciphers(report)
    if report["disks"]:
        _disks(report)
    for item in report["advice"]:
        output.say("", f"{item['title']}: faster")
        output.say(*(f"  {describe(change)}" for change in item["gains"]))
        output.say(*(f"  but {describe(change)}" for change in item["losses"]))
        output.say(f"    {item['command']}", *_wrap(f"Risk: {item['risk']}", "  "))
    flags = [advice.FLAGS] if report["disks"] else []
    for text in (*advice.unadvised(report), *flags, *cautions(report)):
        output.say("", *_wrap(text))


def _wrap(text: str, indent: str = "") -> list[str]:
    return [indent + line for line in textwrap.wrap(text, 78, break_on_hyphens=False)]


def _ciphers(report: Fields) -> None:
    cases, columns = index(report["ciphers"], CASE), [(op, size) for size in SECTORS for op in OPS]
    headers = ["mode", *(f"{op} {size} B" for op, size in columns)]
    rows = [
        [label, *(number(cases[mode, 256, op, size]["mb_s"]) for op, size in columns)]
        for mode, label in MODES.items()
        if mode not in report["skipped"]
    ]
    output.say("", "AES-256 on one CPU, in MB/s")
    output.print_table(headers, rows, right=headers[1:])


def _disks(report: Fields) -> None:
    disk = index(report["disks"], CELL)
    headers = ["workload", "unencrypted", "stock", "cipher", "ours", "cipher"]
    for sector, setups in SECTORS.items():
        rows = []
        for direction in DIRECTIONS:
            for name in WORKLOADS:
                cells = [f"{direction} {name}", plus_minus(disk["none", name, direction]["mb_s"])]
                for row in (disk[setup, name, direction] for setup in setups):
                    cells += [plus_minus(row["mb_s"]), percent(row["cipher_share"])]
                rows.append(cells)
        title = f"dm-crypt with {sector}-byte sectors: MB/s, and the cipher's share of the CPU time"
        output.say("", title)
        output.print_table(headers, rows, right=headers[1:])
