# SPDX-License-Identifier: GPL-2.0-only
"""The native benchmark's chart."""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

from cases import LIBRARIES, Job, JobCosts

SHOWN = {
    "512 B\nconsecutive": Job(256, "encrypt", 512, "warm", "consecutive"),
    "512 B\nscattered": Job(256, "encrypt", 512),
    "4096 B": Job(256, "encrypt", 4096),
    "4096 B\nfrom DRAM": Job(256, "encrypt", 4096, "dram"),
    "64 KiB": Job(256, "encrypt", 65536),
}
COLOURS = ("#d1495b", "#30638e", "#8db3cf", "#6b6b6b", "#a0a0a0", "#cfcfcf")


def draw(report: JobCosts, cpu: str, path: Path) -> None:
    cycles = {result.case: result.cycles for result in report.results}
    names = (report.ours, report.stock, "linux-6.1 aesni", *LIBRARIES)
    width = 1 / (len(names) + 1)

    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    for i, (name, colour) in enumerate(zip(names, COLOURS, strict=True)):
        speeds = [case.bytes / cycles[case][name] for case in SHOWN.values()]
        places = [x + (i - (len(names) - 1) / 2) * width for x in range(len(SHOWN))]
        axes.bar(places, speeds, width, label=name, color=colour)
    page = SHOWN["4096 B"]
    axes.axhline(page.bytes / cycles[page]["limit"], color="k", ls=":", label="AES units' limit")
    axes.set_xticks(range(len(SHOWN)), list(SHOWN))
    axes.set_ylabel("bytes per cycle")
    axes.set_title(f"XTS-AES-256 encryption on {cpu}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    rcParams["svg.fonttype"] = "none"
    figure.savefig(path)
