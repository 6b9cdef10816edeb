# SPDX-License-Identifier: GPL-2.0-only
"""Time real dm-crypt on the benchmark module's disk, which costs nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .. import system
from ..errors import Error, Unavailable
from ..kernel import mappings
from . import bench, machine, stats

NODE = Path("/dev/xts_aesni_null")
DM_CRYPT = Path("/sys/module/dm_crypt")
SECTORS = 1 << 21  # of 512 bytes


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


class _Sample(NamedTuple):
    bios: int
    ns: int
    latency_ns: int
    busy_ns: int


def require() -> None:
    if not DM_CRYPT.exists():
        result = system.run("modprobe", "dm_crypt", check=False)
        if result.returncode != 0:
            raise Unavailable(f"dm-crypt does not load ({system.complaint(result)})")


@contextmanager
def mapped(
    driver: str, key_bits: int = 512, sector: int = 512, flags: Sequence[str] = ()
) -> Iterator[int]:
    """A descriptor of dm-crypt on that driver, under a throwaway key.  Needs bench.loaded()."""
    require()
    options = [*flags] if sector == 512 else [*flags, f"sector_size:{sector}"]
    with NODE.open("rb", buffering=0) as disk, ExitStack() as stack:
        # A driver's name in place of the algorithm's leaves the priorities alone.
        cipher, key = f"capi:{driver}-plain64", os.urandom(key_bits // 8)
        target = mappings.crypt(SECTORS, cipher, key, disk.fileno(), options=options)
        try:
            mapping = stack.enter_context(mappings.temporary([target], read_only=False))
        except OSError as error:
            setup = " ".join([driver, *options])
            raise Error(f"dm-crypt refuses {setup} ({error.strerror}): see dmesg") from error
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
    samples: dict[int, list[_Sample]] = {}
    for index, bios, ns, latency_ns, busy_ns in bench.lines(reply, "bios"):
        sample = _Sample(int(bios), bench.nanoseconds(ns), int(latency_ns), int(busy_ns))
        samples.setdefault(int(index), []).append(sample)
    return [_summarise(samples[index], size, int(pool_bytes)) for index in sorted(samples)]


def _summarise(samples: Sequence[_Sample], size: int, pool_bytes: int) -> NullRun:
    total = _Sample(*map(sum, zip(*samples)))
    ns = stats.undisturbed([sample.ns / sample.bios for sample in samples])
    return NullRun(
        mb_s=stats.mb_s(size, ns),
        latency_us=stats.undisturbed([s.latency_ns / s.bios for s in samples]) / 1e3,
        # Where idle time is counted in ticks, a short run can seem to have taken none.
        cpu_us=max(total.busy_ns, 1) / total.bios / 1e3,
        slowdown=total.ns / total.bios / ns,
        pool_mib=pool_bytes >> 20,
    )
