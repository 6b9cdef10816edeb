# SPDX-License-Identifier: GPL-2.0-only
"""The disk level: every setup under every workload, on one scratch device."""

from __future__ import annotations

import random
from contextlib import ExitStack
from pathlib import Path

from .. import output, signals
from ..kernel import mappings, storage
from ..kernel.blocks import Block
from ..measure import fio
from ..measure.bench import Bench, Cipher
from ..measure.stats import interval, undisturbed
from . import scratch
from .model import CELL, SETUPS, WORKLOADS, Fields, cells

CIPHER_SAMPLES = 20

Cell = tuple[str, str, str]  # setup, workload, direction


def measure(module: Bench | None, report: Fields, folder: Path | None, mib: int) -> None:
    below = storage.under(folder) if folder else storage.Storage("ramfs", [])
    if not below.type:
        output.note(f"cannot tell what {folder} is on: check that it is an unencrypted drive")
    ciphers = {**report["drivers"], "camellia": "xts(camellia)"}
    with ExitStack() as stack:
        disk = stack.enter_context(scratch.on(folder, mib) if folder else scratch.in_ram(mib))
        report["backing"] = {
            "folder": str(folder) if folder else None,
            "mib": mib,
            "direct_io": Block.opened(disk).attribute("loop/dio") != "0",
            "in_ram": below.in_ram,
            "encrypted": below.encrypted,
        }
        seconds = report["rounds"] * len(cells(SETUPS)) * report["runtime_ms"] / 1000
        output.note(f"filling the scratch disk, and then timing it for at least {seconds:.0f} s")
        scratch.fill(disk, mib)
        # They overlie each other, which does no harm: nobody reads the data for its meaning.
        devices = {"none": disk}
        for name in (name for name in SETUPS if name != "none"):
            _, cipher, sector = SETUPS[name]
            try:
                mapping = mappings.throwaway(disk, f"capi:{ciphers[cipher]}-plain64", sector=sector)
                devices[name] = stack.enter_context(mapping).descriptor
            except OSError as error:
                if name != "camellia":
                    raise
                report["skipped"][name] = f"dm-crypt would not map Camellia ({error.strerror})"

        runs: dict[Cell, list[fio.FioRun]] = {cell: [] for cell in cells(devices)}
        for _ in output.track("timing dm-crypt with fio", range(report["rounds"])):
            order = shuffled(list(runs))
            jobs = [fio.Job(devices[setup], WORKLOADS[load], way) for setup, load, way in order]
            for cell, result in zip(order, fio.run(jobs, report["runtime_ms"])):
                runs[cell].append(result)
        with signals.uninterrupted():
            stack.close()

    for cell in runs:
        (_, cipher, sector), reading, ns_per_byte = SETUPS[cell[0]], cell[2] == "read", None
        if module and cipher in ciphers:  # alone, on the requests that dm-crypt makes of it
            alone, op = [Cipher(ciphers[cipher], 512)], "decrypt" if reading else "encrypt"
            (timing,) = module.time(alone, op, CIPHER_SAMPLES, sector, in_place=reading)
            ns_per_byte = undisturbed(timing.ns) / sector
        report["disks"].append(row(cell, runs[cell], ns_per_byte))


def shuffled(plan: list[Cell]) -> list[Cell]:
    """Keep the setups of one workload together in time, but in no fixed order."""
    groups = list(dict.fromkeys(cell[1:] for cell in plan))
    return sorted(plan, key=lambda cell: (groups.index(cell[1:]), random.random()))


def row(cell: Cell, runs: list[fio.FioRun], ns_per_byte: float | None) -> Fields:
    found: Fields = dict(zip(CELL, cell))
    for name, values in zip(fio.FioRun._fields, zip(*runs)):
        mean, margin = interval(values)
        found[name] = {"mean": round(mean, 2), "margin": round(margin, 2)}
    cipher_us = round(ns_per_byte * WORKLOADS[cell[1]].size / 1e3, 3) if ns_per_byte else None
    cpu_us, speeds = found["cpu_us"]["mean"], [round(run.mb_s, 4) for run in runs]
    share = round(cipher_us / cpu_us, 3) if cipher_us and cpu_us else None
    return found | {"cipher_us": cipher_us, "cipher_share": share, "runs_mb_s": speeds}
