# SPDX-License-Identifier: GPL-2.0-only
"""What `compare` ends with: a verdict, and what that is worth at the open volumes' traffic."""

from collections.abc import Sequence

from . import machine, stats
from .comparison import Row

# What each part's verdict is about.  All are for cryptsetup's default key size.
SUBJECTS = {
    "disk": "Through dm-crypt, per CPU, with AES-256 on cold data in large folios",
    "kernel": "For AES-256 alone, on cached data",
    "cryptsetup": "In cryptsetup's benchmark of AES-256",
}
# Samples that take this much longer than they would undisturbed have shared their CPU.
BUSY_SLOWDOWN = 1.25
PAGE = 4096
NEXT_TO_NOTHING = 0.01  # cores


def draw(
    part: str, cases: Sequence[stats.Speeds], disk: Sequence[Row], busy: bool, emulated: bool
) -> Row:
    """Judge the cases as one, but do not let that hide a row of `disk` that lost."""
    stock, ours = map(stats.together, zip(*cases))
    ratio = stats.ratio(stock, ours)
    verdict = stats.UNCLEAR if emulated else ratio.verdict

    finding = f"ours is {abs(ratio.value - 1):.0%} {verdict} than stock"
    if verdict == stats.UNCLEAR:
        finding = f"it is {verdict} whether ours is faster than stock"
    lost = sum(row["ratio_high"] < 1 and row["ratio"] <= 1 - stats.WORTHWHILE for row in disk)
    if lost and verdict != stats.SLOWER:
        finding += f", but it is slower in {lost} of the {len(disk)} cases"
    if busy:
        finding += "; the machine was busy, so repeat this when it is idle"

    return {
        "part": part,
        "verdict": verdict,
        **stats.fields(*ratio),
        "busy": busy,
        "sentence": machine.EMULATED if emulated else f"{SUBJECTS[part]}, {finding}.",
    }


def saved_on(name: str, sector: int, stat: str, seconds: float, disk: Sequence[Row]) -> Row:
    """`stat` is the kernel's count of the volume's I/O, over `seconds`.

    A request's first page gains what a lone one does, and the rest what a large request does.
    """
    counts = [int(word) for word in stat.split()]
    traffic = {"read": (counts[0], counts[2] * 512), "write": (counts[4], counts[6] * 512)}
    gain = {  # in seconds for a byte
        (row["data"], row["direction"]): (1 / row["stock_mb_s"] - 1 / row["ours_mb_s"]) / stats.MB
        for row in disk
        if (row["key_bits"], row["sector_bytes"]) == (512, 512 if sector == 512 else PAGE)
    }

    def cores(large: str) -> float:
        saved = 0.0
        for direction, (requests, size) in traffic.items():
            first = min(size, requests * PAGE)
            saved += first * gain["lone", direction] + (size - first) * gain[large, direction]
        return float(saved / seconds)

    requests, size = map(sum, zip(*traffic.values()))
    return {
        "volume": name,
        "sector_bytes": sector,
        "mb_s": round(size / stats.MB / seconds, 3),
        "request_bytes": size // max(requests, 1),
        "cores": cores("folios"),
        "cores_at_best": max(cores("folios"), cores("cold")),
    }


def estimate(volumes: Sequence[Row]) -> Row:
    mb_s, low, high = (sum(v[key] for v in volumes) for key in ("mb_s", "cores", "cores_at_best"))
    finding = f"{'saves' if low >= 0 else 'costs'} about {abs(low):.3f} cores"
    if max(-low, high) < NEXT_TO_NOTHING:
        finding = f"saves next to nothing: under {NEXT_TO_NOTHING:.0%} of one core"
    elif high > 0:
        finding += f", and at best saves {high:.3f}"
    sentence = f"Estimate: at the open volumes' {mb_s:.1f} MB/s since boot, ours {finding}."
    return {"sentence": sentence, "cores": low, "cores_at_best": high, "volumes": volumes}
