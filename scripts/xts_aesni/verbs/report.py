# SPDX-License-Identifier: GPL-2.0-only
"""Measure what encryption costs here, and advise how to set it up.

Times AES's modes in the kernel, then dm-crypt with fio, and writes one HTML
page with charts. It measures a RAM disk or a scratch file of its own, never an
existing device. Takes about ten minutes, on a machine that should be idle.
Needs root, except with --from.

exit codes: 0 measured, 1 a driver gave a wrong answer, 2 error, 130 interrupted
"""

from __future__ import annotations

import argparse
import time
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from types import ModuleType

from .. import arguments, output, system
from ..errors import Error, Exit, Unavailable
from ..kernel import drivers
from ..measure import bench, machine
from ..report import advice, ciphers, disks, saved, summary
from ..report.model import FORMAT, MAX_ROUNDS, Fields

# Rounds, and the milliseconds of each fio run.
THOROUGH = (10, 1000)
QUICK = (4, 150)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--quick", action="store_true", help="take about a minute, with wider intervals")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="write the page here (default: xts-aesni-report-DATE-TIME.html; none with --json)",
    )
    add("--dir", type=Path, metavar="FOLDER", help="use a scratch file here, not a RAM disk")
    add(
        "--size",
        type=arguments.integer(8, 1 << 20),
        default=256,
        metavar="MIB",
        help="of the RAM disk or the scratch file (default: 256)",
    )
    add(
        "--rounds",
        type=arguments.integer(2, MAX_ROUNDS),
        metavar="N",
        help=f"runs of each measurement (default: {THOROUGH[0]}, or {QUICK[0]} with --quick)",
    )
    add(
        "--runtime",
        type=arguments.integer(10, 60_000),
        metavar="MS",
        help=f"of each fio run (default: {THOROUGH[1]}, or {QUICK[1]} with --quick)",
    )
    add("--only", choices=("cipher", "disk"), help="skip the other level")
    add("--from", dest="saved", type=Path, metavar="FILE", help="show what --json gave earlier")
    output.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    if not args.saved:
        system.require_root()
    report = saved.load(args.saved) if args.saved else None
    path = args.output or Path(time.strftime("xts-aesni-report-%Y%m%d-%H%M%S.html"))
    if page := _page_module(args):
        page.check_writable(path)  # before ten minutes of measuring, not after

    report = report or advice.add_to(_measure(args))
    # A failing page must not lose the figures, nor a closed pipe the page.
    try:
        if args.json:
            output.print_json(report, versions=not args.saved)
        else:
            summary.show(report)
    finally:
        if page:
            page.save(path, report)
            output.note(f"wrote {path}")
    return Exit.OK


def _page_module(args: argparse.Namespace) -> ModuleType | None:
    """If there is to be a page."""
    try:
        return import_module("..report.page", __package__) if args.output or not args.json else None
    except ModuleNotFoundError as error:
        needs = "the page needs python3-matplotlib and python3-jinja2"
        if args.output:
            raise Error(f"{needs}: install them, or leave out -o") from error
        output.note(f"{needs}, so there is only the summary")
        return None


def _measure(args: argparse.Namespace) -> Fields:
    rounds, runtime_ms = QUICK if args.quick else THOROUGH
    if args.dir and not args.dir.is_dir():
        raise Error(f"{args.dir} is not a folder: give --dir one on the drive to be measured")
    with drivers.exclusive(), ExitStack() as stack:
        report: Fields = {
            "format": FORMAT,
            "date": time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
            "machine": machine.describe(),
            "drivers": {"ours": drivers.ours().name, "stock": drivers.stock().name},
            "rounds": args.rounds or rounds,
            "runtime_ms": args.runtime or runtime_ms,
            **{"ciphers": [], "keys": [], "backing": None, "disks": [], "skipped": {}},
        }
        try:
            module = stack.enter_context(bench.loaded())
        except Unavailable as error:
            if args.only != "disk":
                raise Error(f"{error}; or use --only disk") from error
            module = None
            report["skipped"]["cipher_share"] = f"the cipher's share of a request, as {error}"
        # The disks go first, as they have more ways to be refused.
        if args.only != "cipher":
            system.find("fio")
            disks.measure(module, report, args.dir and args.dir.resolve(), args.size)
        if module and args.only != "disk":
            ciphers.measure(module, report)
    return report
