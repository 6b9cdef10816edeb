# SPDX-License-Identifier: GPL-2.0-only
"""What the measured gain is worth at the traffic that the open volumes have had."""

from __future__ import annotations

from collections.abc import Sequence

from .comparison import Row
from .stats import MB

PAGE = 4096
NEXT_TO_NOTHING = 0.01  # cores


def of_volume(name: str, sector: int, stat: str, seconds: float, disk: Sequence[Row]) -> Row:
    """`stat` is the kernel's count of the volume's I/O, over `seconds`.

    A request's first page gains what a lone one does, and the rest what a large request does.
    """
    counts = [int(word) for word in stat.split()]
    traffic = {"read": (counts[0], counts[2] * 512), "write": (counts[4], counts[6] * 512)}
    gain = {  # in seconds for a byte
        (row["data"], row["direction"]): (1 / row["stock_mb_s"] - 1 / row["ours_mb_s"]) / MB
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
        "mb_s": round(size / MB / seconds, 3),
        "request_bytes": size // max(requests, 1),
        "cores": cores("folios"),
        "cores_at_best": max(cores("folios"), cores("cold")),
    }


def total(volumes: Sequence[Row]) -> Row:
    mb_s, low, high = (sum(v[key] for v in volumes) for key in ("mb_s", "cores", "cores_at_best"))
    finding = f"{'saves' if low >= 0 else 'costs'} about {abs(low):.3f} cores"
    if max(-low, high) < NEXT_TO_NOTHING:
        finding = f"saves next to nothing: under {NEXT_TO_NOTHING:.0%} of one core"
    elif high > 0:
        finding += f", and at best saves {high:.3f}"
    sentence = f"Estimate: at the open volumes' {mb_s:.1f} MB/s since boot, ours {finding}."
    return {"sentence": sentence, "cores": low, "cores_at_best": high, "volumes": volumes}
