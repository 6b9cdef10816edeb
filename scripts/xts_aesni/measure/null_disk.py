# SPDX-License-Identifier: GPL-2.0-only
"""Time real dm-crypt on the benchmark module's disk, which costs nothing."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .. import system
from ..errors import Unavailable
from ..kernel import mappings
from . import bench, machine, stats

NODE = Path("/dev/xts_aesni_null")
DM_CRYPT = Path("/sys/module/dm_crypt")


class Load(NamedTuple):
    """`depth` bios of `size` bytes are submitted, and the next ones when all those are done."""

    direction: str  # read or write
    size: int = 128 << 10  # whole pages, up to 1 MiB
    depth: int = 8  # up to 64
    cold: bool = True  # or else the same pages each time, which stay in the cache
    folios: bool = False  # pages in runs of 64 KiB, or else each on its own


class NullRun(NamedTuple):
    mb_s: float
    latency_us: float  # of a bio
    cpu_us: float  # the whole machine's time for a bio: a run should last 100 ms for this
    slowdown: float  # the samples' mean time over their undisturbed time: 1 on an idle machine
    pool_mib: int  # what cold data was drawn from


@contextmanager
def mapped(
    driver: str, key_bits: int = 512, sector: int = 512, flags: Sequence[str] = ()
) -> Iterator[int]:
    """A descriptor of dm-crypt on that driver.  Needs bench.loaded()."""
    if not DM_CRYPT.exists() and system.run("modprobe", "dm_crypt", check=False).returncode:
        raise Unavailable("dm-crypt does not load: try `sudo modprobe dm_crypt`")
    with NODE.open("rb", buffering=0) as disk:
        # A driver's name in place of the algorithm's leaves the priorities alone.
        cipher = f"capi:{driver}-plain64"
        with mappings.throwaway(disk.fileno(), cipher, key_bits, sector, flags) as mapping:
            yield mapping.descriptor


@cache
def _pool_mib() -> int:
    """Far more than the caches hold.  The module takes less where memory is short."""
    if machine.describe()["emulated"]:
        return 64
    return min(max(256, 4 * machine.largest_cache_mib()), 2048)


def run(module: bench.Bench, disks: Sequence[int], load: Load, samples: int = 20) -> list[NullRun]:
    """Up to eight disks take turns, for `samples` samples of a millisecond each."""
    words = [f"disk={disk}" for disk in disks]
    words += [f"op={load.direction}", f"bio_size={load.size}", f"depth={load.depth}"]
    words += [f"cold={load.cold:d}", f"folios={load.folios:d}", f"pool_mib={_pool_mib()}"]
    return parse(module.ask([*words, f"rounds={samples}"]), load.size)


def parse(reply: str, size: int) -> list[NullRun]:
    ((pool_bytes,),) = bench.lines(reply, "pool")
    samples = [[*map(int, fields)] for fields in bench.lines(reply, "bios")]
    runs = []
    for disk in sorted({sample[0] for sample in samples}):
        _, bios, ns, latency_ns, busy_ns = zip(*(each for each in samples if each[0] == disk))
        each_ns = stats.undisturbed([*map(bench.time_of_one, ns, bios)])
        latency_us = stats.undisturbed([*map(operator.truediv, latency_ns, bios)]) / 1e3
        # Where idle time is counted in ticks, a short run can seem to have taken none.
        cpu_us, slowdown = max(sum(busy_ns), 1) / sum(bios) / 1e3, sum(ns) / sum(bios) / each_ns
        runs.append(
            NullRun(stats.mb_s(size, each_ns), latency_us, cpu_us, slowdown, int(pool_bytes) >> 20)
        )
    return runs
