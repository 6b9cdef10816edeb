# SPDX-License-Identifier: GPL-2.0-only
"""A report's main figures, for the terminal."""

import textwrap

from .. import output
from ..measure import machine
from . import advice, wording
from .model import DIRECTIONS, MODES, OPS, WORKLOADS, Report

SECTORS = {512: ("stock", "ours"), 4096: ("stock-4096", "ours-4096")}


def show(report: Report) -> None:
    _say(machine.summary(report["machine"]))
    _say(f"stock is {report['drivers']['stock']}, ours is {report['drivers']['ours']}")
    if report["ciphers"]:
        _ciphers(report)
    if report["disks"]:
        _disks(report)
        _advice(report)
    for caution in wording.cautions(report):
        print()
        _say(caution)


def _say(text: str, indent: str = "") -> None:
    text = output.printable(text)
    print(
        textwrap.fill(
            text, 80, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
        )
    )


def _ciphers(report: Report) -> None:
    speed = {
        (row["mode"], row["direction"], row["bytes"]): wording.number(row["mb_s"])
        for row in report["ciphers"]
        if row["aes_bits"] == 256
    }
    columns = [(op, size) for size in SECTORS for op in OPS]
    headers = ["mode", *(f"{op} {size} B" for op, size in columns)]
    rows = [
        [label, *(speed[mode, op, size] for op, size in columns)]
        for mode, label in MODES.items()
        if mode not in report["skipped"]
    ]
    print("\nAES-256 on one CPU, in MB/s")
    output.print_table(headers, rows, right=headers[1:])


def _disks(report: Report) -> None:
    disk = {(row["setup"], row["workload"], row["direction"]): row for row in report["disks"]}
    headers = ["workload", "unencrypted", "stock", "cipher", "ours", "cipher"]
    for sector, setups in SECTORS.items():
        rows = []
        for direction in DIRECTIONS:
            for name in WORKLOADS:
                cells = [
                    f"{direction} {name}",
                    wording.plus_minus(disk["none", name, direction]["mb_s"]),
                ]
                for row in (disk[setup, name, direction] for setup in setups):
                    cells += [wording.plus_minus(row["mb_s"]), wording.percent(row["cipher_share"])]
                rows.append(cells)
        print(
            f"\ndm-crypt with {sector}-byte sectors: MB/s, and the cipher's share of the CPU time"
        )
        output.print_table(headers, rows, right=headers[1:])


def _advice(report: Report) -> None:
    for item in report["advice"]:
        print()
        _say(f"{item['title']}: faster")
        for change in item["gains"]:
            _say(advice.describe(change), "  ")
        for change in item["losses"]:
            _say(f"but {advice.describe(change)}", "  ")
        _say(item["command"], "    ")
        _say(f"Risk: {item['risk']}", "  ")
    for line in (*advice.unadvised(report["disks"]), advice.FLAGS):
        print()
        _say(line)
