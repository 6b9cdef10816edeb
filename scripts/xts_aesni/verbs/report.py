# SPDX-License-Identifier: GPL-2.0-only
"""Measure what encryption costs here, and advise how to set it up.

Times AES's modes in the kernel, then dm-crypt with fio, and writes one HTML
page with charts. It measures a RAM disk or a scratch file of its own, never an
existing device. Takes about ten minutes, on a machine that should be idle.
Needs root, except with --from.

exit codes: 0 measured, 1 a driver gave a wrong answer, 2 error, 130 interrupted
"""

import argparse
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from .. import arguments, output, system
from ..errors import Error, Exit, Unavailable
from ..kernel import drivers
from ..measure import bench, machine
from ..report import advice, ciphers, disks, saved, summary
from ..report.model import FORMAT, Report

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
        type=arguments.integer(2, 100),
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
    path: Path | None = args.output
    if path is None and not args.json:
        path = Path(time.strftime("xts-aesni-report-%Y%m%d-%H%M%S.html"))
    if path and args.saved and path.resolve() == args.saved.resolve():
        raise Error(f"the page would replace the figures in {path}: change -o")
    write_page = _page_writer(path.parent.resolve() / path.name) if path else None

    report = saved.load(args.saved) if args.saved else _measure(args)
    try:
        # A failing page must not lose the figures, nor a closed pipe the page.
        try:
            (output.print_json if args.json else summary.show)(report)
            sys.stdout.flush()
        finally:
            if write_page:
                write_page(report)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        if args.saved:
            raise saved.not_a_report(args.saved, f"a field is missing or wrong: {error}") from error
        raise
    if path:
        output.note(f"wrote {path}")
    return Exit.OK


def _page_writer(path: Path) -> Callable[[Report], None]:
    saved.check_writable(path)
    try:
        from ..report import page
    except ModuleNotFoundError as error:
        raise Error(
            "the page needs python3-matplotlib and python3-jinja2: install them, or use --json"
        ) from error
    return lambda report: saved.save(path, page.render(report))


def _measure(args: argparse.Namespace) -> Report:
    rounds, runtime_ms = QUICK if args.quick else THOROUGH
    rounds, runtime_ms = args.rounds or rounds, args.runtime or runtime_ms
    do_ciphers, do_disks = args.only != "disk", args.only != "cipher"
    if do_disks:
        if args.dir and not args.dir.is_dir():
            raise Error(f"{args.dir} is not a folder: give --dir one on the drive to be measured")
        system.find("fio")
        system.find("dmsetup")

    with drivers.exclusive(), ExitStack() as stack:
        report = Report(
            format=FORMAT,
            date=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
            machine=machine.describe(),
            drivers={"ours": drivers.ours().name, "stock": drivers.stock().name},
            rounds=rounds,
            runtime_ms=runtime_ms,
            ciphers=[],
            keys=[],
            backing=None,
            disks=[],
            advice=[],
            skipped={},
        )
        try:
            module = stack.enter_context(bench.loaded())
        except Unavailable as error:
            if do_ciphers:
                raise Error(f"{error}; or use --only disk") from error
            module = None
            report["skipped"]["cipher_share"] = f"the cipher's share of a request, as {error}"

        total = do_ciphers * ciphers.seconds(rounds) + do_disks * disks.seconds(rounds, runtime_ms)
        with output.progress("measuring", total) as advance:
            # The disks go first, as they have more ways to be refused.
            if do_disks:
                disks.measure(module, report, args.dir and args.dir.resolve(), args.size, advance)
                report["advice"] = advice.advise(report["disks"])
            if do_ciphers and module:
                ciphers.measure(module, report, advance)
    return report
