# SPDX-License-Identifier: GPL-2.0-only
"""What a report measures, and the shape of its JSON.  docs/report.md describes the fields."""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

from ..measure.fio import FioRun, Workload

FORMAT = 1
MAX_ROUNDS = 100

MODES = {
    "xts-ours": "XTS, ours",
    "xts-stock": "XTS, stock",
    "ecb": "ECB",
    "cbc": "CBC",
    "ctr": "CTR",
    "gcm": "GCM",
    "ccm": "CCM",
    "cfb": "CFB",
    "ofb": "OFB",
}
AES_BITS = (128, 256)
OPS = ("encrypt", "decrypt")
SIZES = (16, 64, 256, 512, 1024, 4096, 8192, 16384)


class Layering(NamedTuple):
    label: str
    cipher: str  # none, stock, ours or camellia
    sector: int = 512


SETUPS = {
    "none": Layering("No encryption", "none"),
    "stock": Layering("Stock", "stock"),
    "ours": Layering("Ours", "ours"),
    "camellia": Layering("Camellia-XTS", "camellia"),
    "stock-4096": Layering("Stock, 4096-byte sectors", "stock", 4096),
    "ours-4096": Layering("Ours, 4096-byte sectors", "ours", 4096),
}
# Not measured, but saved reports hold their figures, each in one direction.
SAVED_SETUPS = {
    "ours-inline-read": Layering("Ours, no_read_workqueue", "ours"),
    "ours-inline-write": Layering("Ours, no_write_workqueue", "ours"),
}
ALL_SETUPS = SETUPS | SAVED_SETUPS

WORKLOADS = {
    "seq-1m-d1": Workload("sequential 1 MiB, depth 1", False, 1 << 20, 1),
    "seq-128k-d32": Workload("sequential 128 KiB, depth 32", False, 128 << 10, 32),
    "rand-4k-d1": Workload("random 4 KiB, depth 1", True, 4096, 1),
    "rand-4k-d32": Workload("random 4 KiB, depth 32", True, 4096, 32),
}
DIRECTIONS = ("read", "write")

Fields = dict[str, Any]  # a report, or a part of one

# What was measured.  A name that ends in ? may be missing, and one that ends in ! may be null.
ESTIMATE = {"mean": float, "margin": float}  # the interval is the mean, plus or minus the margin
KEY = {"mode": str, "aes_bits": int}
CASE = {**KEY, "direction": str, "bytes": int}
CELL = {"setup": str, "workload": str, "direction": str}
DISK = {"cipher_us!": float, "cipher_share!": float, "runs_mb_s": [float]}
BENEATH = ("direct_io", "in_ram?", "encrypted?")
FIGURES = {
    "format": int,
    "date": str,
    "machine": {"host?": str, "cpu": str, "cpus": int, "kernel": str, "emulated": bool},
    "drivers": {"ours": str, "stock": str},
    "rounds": int,
    "runtime_ms": int,
    "ciphers": [{**CASE, "mb_s": float, "cycles_per_byte": float, "share_of_ecb": float}],
    "keys": [{**KEY, "driver": str, "setup_ns": float, "context_bytes": int}],
    "backing!": {"folder!": str, "mib": int, **dict.fromkeys(BENEATH, bool)},
    "disks": [{**CELL, **dict.fromkeys(FioRun._fields, ESTIMATE), **DISK}],
    "skipped": {f"{name}?": str for name in (*MODES, "camellia", "cipher_share")},
}


def cells(setups: Iterable[str]) -> list[tuple[str, str, str]]:
    return [(setup, load, way) for load, way, setup in product(WORKLOADS, DIRECTIONS, setups)]


def index(rows: Iterable[Fields], columns: Iterable[str]) -> dict[Any, Fields]:
    return {tuple(row[column] for column in columns): row for row in rows}
