# SPDX-License-Identifier: GPL-2.0-only
"""Time the shipped assembly on this CPU, beside the stock driver's and three libraries'."""

import argparse
import re
from dataclasses import asdict
from pathlib import Path

import cases
import tables
from xts_aesni import output

SAMPLES = 40


def cpu_name() -> str:
    info = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"{info['model name']} (family {info['cpu family']}, model {info['model']})"


def main() -> None:
    parser = argparse.ArgumentParser("run", description=__doc__)
    output.add_json_option(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--quick", action="store_true", help="time dm-crypt's two sizes only")
    choice.add_argument("--chart", metavar="FILE", help="draw a .svg or .png, in the checkout")
    parser.add_argument("--passes", type=int, default=20, help="default: %(default)s")
    args = parser.parse_args()
    if args.passes < 1:
        parser.exit(2, "run: --passes must be 1 or more\n")

    cases.build()
    wanted = cases.quick_cases() if args.quick else cases.all_cases()
    report = cases.measure(wanted, SAMPLES, args.passes)

    if args.json:
        output.print_json({"cpu": cpu_name(), **asdict(report)})
    else:
        print(f"CPU: {cpu_name()}")
        tables.print_summary(report)
        if not args.quick:
            tables.print_everything(report)
    if args.chart:
        import chart

        chart.draw(report, cpu_name(), Path(args.chart))


cases.launch(main)
