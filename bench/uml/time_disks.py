# SPDX-License-Identifier: GPL-2.0-only
"""What bench/disk runs in its guest: `compare` on bios, and then files."""

import argparse
import io
import json
import re
import sys
from collections.abc import Iterable
from contextlib import redirect_stderr

import files
from xts_aesni import arguments, output, system
from xts_aesni.errors import Error
from xts_aesni.kernel import drivers
from xts_aesni.measure import bench, disk_comparison


def compare(args: argparse.Namespace, stock: str, ours: str) -> str:
    """Its output.  A guest has one line for both its streams, so its progress is left out."""
    options = ["--only=disk", f"--rounds={args.rounds}", f"--against={stock}", f"--driver={ours}"]
    options += ["--json"] if args.json else []
    result = system.run("scripts/xts-aesni", "compare", *options, check=False)
    if result.returncode:
        print(result.stderr, end="")
        sys.exit(result.returncode)
    return result.stdout


def everything(args: argparse.Namespace, stock: str, ours: str) -> None:
    bios = compare(args, stock, ours)
    rows = list(files.measure((stock, ours), files.CASES, args.rounds))
    if args.json:
        output.print_json({**json.loads(bios), "files": rows}, versions=False)
    else:
        print(bios, end="")
        files.print_rows(rows)


def some_rows(args: argparse.Namespace, stock: str, ours: str) -> None:
    def wanted(label: Iterable[object]) -> bool:
        return bool(re.search(args.rows, " ".join(map(str, label)), re.IGNORECASE))

    cells = [cell for cell in disk_comparison.CELLS if wanted(cell.label)]
    cases = [case for case in files.CASES if wanted(case)]
    if not cells and not cases:
        raise Error(f"no row matches '{args.rows}': see `bench/disk --help`")

    pair = (stock, ours)
    with bench.loaded() as module, redirect_stderr(io.StringIO()):
        module.time([bench.Cipher(name, 512) for name in pair], "encrypt", 1)  # checks the output
        runs = disk_comparison.measure(pair, args.rounds, cells)
    rows = list(files.measure(pair, cases, args.rounds))
    if args.json:
        disk = list(disk_comparison.summarise(runs))
        output.print_json({"drivers": {"stock": stock, "ours": ours}, "disk": disk, "files": rows})
        return
    print(f"stock is {stock}, ours is {ours}")
    if runs:
        disk_comparison.print_runs(runs)
    if rows:
        files.print_rows(rows)


def main() -> int:
    parser = argparse.ArgumentParser("bench/disk")
    parser.add_argument("--rounds", type=arguments.integer(1, 50), default=5)
    parser.add_argument("--driver")
    parser.add_argument("--against", required=True)
    parser.add_argument("--rows")
    output.add_json_option(parser)
    args = parser.parse_args()
    try:
        ours, stock = drivers.pair(args.driver, None if args.against == "best" else args.against)
        (some_rows if args.rows else everything)(args, stock, ours)
    except re.error as error:
        parser.error(f"--rows is no regular expression: {error}")
    except Error as error:
        output.note(str(error))
        return error.code
    return 0


if __name__ == "__main__":
    sys.exit(main())
