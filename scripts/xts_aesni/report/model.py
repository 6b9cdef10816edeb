# SPDX-License-Identifier: GPL-2.0-only
"""What a report measures, and the shape of its JSON.  docs/report.md describes the fields."""

from typing import NamedTuple, Optional, TypedDict

from ..measure.fio import Workload
from ..measure.machine import Machine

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


class Estimate(TypedDict):
    mean: float
    margin: float  # the interval is the mean, plus or minus this


class CipherRow(TypedDict):
    mode: str
    aes_bits: int
    direction: str
    bytes: int
    mb_s: float
    cycles_per_byte: float
    share_of_ecb: float


class KeyRow(TypedDict):
    mode: str
    aes_bits: int
    driver: str
    setup_ns: float
    context_bytes: int


class _Beneath(TypedDict, total=False):
    in_ram: bool  # a saved report may lack both
    encrypted: bool


class Backing(_Beneath):
    folder: Optional[str]  # None: a RAM disk
    mib: int
    direct_io: bool


class DiskRow(TypedDict):
    setup: str
    workload: str
    direction: str
    mb_s: Estimate
    latency_us: Estimate
    p99_latency_us: Estimate
    cpu_percent: Estimate
    cpu_us: Estimate
    cipher_us: Optional[float]
    cipher_share: Optional[float]
    runs_mb_s: list[float]


class Change(TypedDict):
    workload: str
    direction: str
    percent: float
    low: float
    high: float


class Advice(TypedDict):
    topic: str
    title: str
    command: str
    risk: str
    gains: list[Change]
    losses: list[Change]


class Figures(TypedDict):
    """What was measured.  schema.py evaluates these types, so Python 3.9 needs Optional here."""

    format: int
    date: str
    machine: Machine
    drivers: dict[str, str]
    rounds: int
    runtime_ms: int
    ciphers: list[CipherRow]
    keys: list[KeyRow]
    backing: Optional[Backing]
    disks: list[DiskRow]
    skipped: dict[str, str]


class Report(Figures):
    advice: list[Advice]
    verdicts: dict[str, str]
