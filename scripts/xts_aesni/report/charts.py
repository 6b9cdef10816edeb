# SPDX-License-Identifier: GPL-2.0-only
"""A report's charts, as SVG."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from .model import ALL_SETUPS, DIRECTIONS, MODES, OPS, SIZES, WORKLOADS, Fields

# Okabe and Ito's colours, which most colour-blind readers can tell apart.
OURS, STOCK, PLAIN = "#0072b2", "#d55e00", "#777777"
BARS = {"none": PLAIN, "stock": STOCK, "ours": OURS, "camellia": "#cc79a7"}
BOLD: Fields = {"linewidth": 2.2, "markersize": 4, "zorder": 3}
LIGHT: Fields = {"linewidth": 1, "markersize": 3}
LINES = {
    "xts-ours": (OURS, "o-"),
    "xts-stock": (STOCK, "s-"),
    "ecb": (PLAIN, "--"),
    "cbc": ("#cc79a7", "^-"),
    "ctr": ("#009e73", "v-"),
    "gcm": ("#e69f00", "D-"),
    "ccm": ("#56b4e9", "x-"),
    "cfb": ("#000000", "+-"),
    "ofb": ("#000000", ":"),
}

matplotlib.rcParams["svg.fonttype"] = "none"  # keep text as text
matplotlib.rcParams["svg.hashsalt"] = "xts-aesni"  # the same figures give the same file
matplotlib.rcParams["font.size"] = 9
matplotlib.rcParams["axes.spines.top"] = matplotlib.rcParams["axes.spines.right"] = False


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def ciphers(rows: Sequence[Fields], aes_bits: int) -> str:
    figure = Figure(figsize=(10, 3.8), constrained_layout=True)
    rows = [row for row in rows if row["aes_bits"] == aes_bits]
    for column, op in enumerate(OPS, 1):
        axes = figure.add_subplot(1, len(OPS), column)
        for mode, (colour, style) in LINES.items():
            line = [row for row in rows if (row["mode"], row["direction"]) == (mode, op)]
            if line:
                points = zip(*((row["bytes"], row["mb_s"]) for row in line))
                weight = BOLD if mode.startswith("xts") else LIGHT
                axes.plot(*points, style, color=colour, label=MODES[mode], **weight)
        axes.set_xscale("log", base=2)
        axes.set_xticks(SIZES)
        axes.set_xticklabels([f"{n // 1024}K" if n >= 1024 else str(n) for n in SIZES])
        axes.set_ylim(0, max(row["mb_s"] for row in rows) * 1.05 or 1)
        axes.set(title=f"AES-{aes_bits}, {op}", xlabel="bytes in a request", ylabel="MB/s")
        axes.grid(alpha=0.25)
    figure.axes[0].legend(frameon=False, loc="upper left")
    return _svg(figure)


def disks(rows: Sequence[Fields], workload: str) -> str:
    figure = Figure(figsize=(10, 2.4), constrained_layout=True)
    rows = [row for row in rows if row["workload"] == workload]
    for column, direction in enumerate(DIRECTIONS, 1):
        axes = figure.add_subplot(1, len(DIRECTIONS), column)
        shown = [row for row in rows if row["direction"] == direction]
        axes.barh(
            [ALL_SETUPS[row["setup"]].label for row in shown],
            [row["mb_s"]["mean"] for row in shown],
            xerr=[row["mb_s"]["margin"] for row in shown],
            color=[BARS[ALL_SETUPS[row["setup"]].cipher] for row in shown],
            error_kw={"linewidth": 1, "capsize": 2},
        )
        for place, speed in enumerate(row["mb_s"] for row in shown):
            axes.text(speed["mean"] + speed["margin"], place, f" {speed['mean']:.0f}", va="center")
        longest = max(row["mb_s"]["mean"] + row["mb_s"]["margin"] for row in rows)
        axes.set_xlim(0, longest * 1.15 or 1)
        axes.invert_yaxis()
        axes.set(title=f"{direction.capitalize()}, {WORKLOADS[workload].label}", xlabel="MB/s")
    return _svg(figure)
