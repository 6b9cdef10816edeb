# SPDX-License-Identifier: GPL-2.0-only
"""The disk level: every setup under every workload, on one scratch device."""

from __future__ import annotations

import random
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from .. import signals
from ..errors import Error
from ..kernel import drivers, storage
from ..measure import fio
from ..measure.bench import Bench, Cipher
from ..measure.stats import interval, undisturbed
from ..output import Advance, note
from . import scratch
from .model import DIRECTIONS, SETUPS, WORKLOADS, DiskRow, Estimate, Figures, Layering

JOB_OVERHEAD = 0.05  # seconds that fio spends between jobs, roughly
CIPHER_SAMPLES = 20

Cell = tuple[str, str, str]  # setup, workload, direction


def cells(setups: Iterable[str]) -> list[Cell]:
    return [
        (setup, workload, direction)
        for workload in WORKLOADS
        for direction in DIRECTIONS
        for setup in setups
    ]


def seconds(rounds: int, runtime_ms: int) -> float:
    return rounds * len(cells(SETUPS)) * (runtime_ms / 1000 + JOB_OVERHEAD)


def shuffled(plan: list[Cell]) -> list[Cell]:
    """Keep the setups of one workload together in time, but in no fixed order."""
    groups = list(dict.fromkeys(cell[1:] for cell in plan))
    return sorted(plan, key=lambda cell: (groups.index(cell[1:]), random.random()))


def measure(
    module: Bench | None, report: Figures, folder: Path | None, mib: int, advance: Advance
) -> None:
    advance(0, "preparing the scratch disk")
    with ExitStack() as stack:
        disk = stack.enter_context(
            scratch.file_disk(folder, mib) if folder else scratch.ram_disk(mib)
        )
        below = storage.under(folder) if folder else storage.Storage("ramfs", [])
        if not below.type:
            note(f"cannot tell what {folder} is on: check that it is an unencrypted drive")
        report["backing"] = {
            "folder": str(folder) if folder else None,
            "mib": mib,
            "direct_io": scratch.bypasses_cache(disk) if folder else True,
            "in_ram": below.in_ram,
            "encrypted": below.encrypted,
        }
        scratch.fill(disk, mib)
        devices = _map_all(disk, report, stack)
        runs = _run_rounds(devices, report, advance)
        with signals.uninterrupted():
            stack.close()

    ns_per_byte = {
        (name, direction): _cipher_ns_per_byte(module, SETUPS[name], direction, report)
        for name in devices
        for direction in DIRECTIONS
    }
    report["disks"] = [row(cell, runs[cell], ns_per_byte[cell[0], cell[2]]) for cell in runs]


def _map_all(disk: int, report: Figures, stack: ExitStack) -> dict[str, int]:
    """They overlie each other, which does no harm: nobody reads the data for its meaning."""
    devices = {}
    for name, setup in SETUPS.items():
        options = [f"sector_size:{setup.sector}"] if setup.sector != 512 else []
        if setup.cipher == "none":
            devices[name] = disk
        elif setup.cipher == "camellia":
            try:
                mapping = scratch.encrypted(disk, "camellia-xts-plain64", options)
                devices[name] = stack.enter_context(mapping)
            except OSError as error:
                report["skipped"][name] = f"dm-crypt would not map Camellia ({error.strerror})"
        else:
            with drivers.on_top(report["drivers"][setup.cipher]) as driver:
                mapping = scratch.encrypted(disk, "aes-xts-plain64", options)
                devices[name] = stack.enter_context(mapping)
                if driver.name not in drivers.gained_users([driver]):
                    raise Error(f"dm-crypt did not take {driver.name}: use --only cipher")
    return devices


def _run_rounds(
    devices: dict[str, int], report: Figures, advance: Advance
) -> dict[Cell, list[fio.FioRun]]:
    runs: dict[Cell, list[fio.FioRun]] = {cell: [] for cell in cells(devices)}
    job_seconds = seconds(1, report["runtime_ms"]) / len(runs)
    for number in range(report["rounds"]):
        advance(0, f"fio, round {number + 1} of {report['rounds']}")
        order = shuffled(list(runs))
        jobs = [fio.Job(devices[setup], WORKLOADS[load], way) for setup, load, way in order]
        results = fio.run(jobs, report["runtime_ms"], lambda count: advance(count * job_seconds))
        for cell, result in zip(order, results):
            runs[cell].append(result)
    return runs


def _cipher_ns_per_byte(
    module: Bench | None, setup: Layering, direction: str, report: Figures
) -> float | None:
    """Time the cipher alone, on the requests that dm-crypt makes of it in this setup."""
    if module is None or setup.cipher == "none":
        return None
    cipher = Cipher(report["drivers"].get(setup.cipher, "xts(camellia)"), 512)
    reading = direction == "read"
    op = "decrypt" if reading else "encrypt"
    (timing,) = module.time([cipher], op, CIPHER_SAMPLES, setup.sector, in_place=reading)
    return undisturbed(timing.ns) / setup.sector


def estimate(values: list[float]) -> Estimate:
    mean, margin = interval(values)
    return {"mean": round(mean, 2), "margin": round(margin, 2)}


def row(cell: Cell, runs: list[fio.FioRun], ns_per_byte: float | None) -> DiskRow:
    setup, workload, direction = cell
    cpu_us = estimate([run.cpu_us for run in runs])
    cipher_us = round(ns_per_byte * WORKLOADS[workload].size / 1e3, 3) if ns_per_byte else None
    return DiskRow(
        setup=setup,
        workload=workload,
        direction=direction,
        mb_s=estimate([run.mb_s for run in runs]),
        latency_us=estimate([run.latency_us for run in runs]),
        p99_latency_us=estimate([run.p99_latency_us for run in runs]),
        cpu_percent=estimate([run.cpu_percent for run in runs]),
        cpu_us=cpu_us,
        cipher_us=cipher_us,
        cipher_share=round(cipher_us / cpu_us["mean"], 3) if cipher_us and cpu_us["mean"] else None,
        runs_mb_s=[round(run.mb_s, 4) for run in runs],
    )
