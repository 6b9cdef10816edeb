# SPDX-License-Identifier: GPL-2.0-only
"""Run a list of fio jobs, one after another, on devices that we hold open."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .. import signals, system
from ..errors import Error
from ..kernel import journal
from ..libc import Call, syscall
from . import machine, stats

PR_SET_PDEATHSIG = 1
POLL_SECONDS = 0.5
STALL_MS = 10_000
DYING_SECONDS = 5  # on a stalled disk, fio outlasts SIGKILL

# fio counts only its own CPU time, and dm-crypt works in the kernel's threads.  So each job has
# the machine's counters saved before and after it, which fio does to NAME.{prerun,postrun}.txt.
SNAPSHOT = "read -r counters </proc/stat && echo $counters"

COMMON = f"""\
[global]
thread
stonewall
direct=1
invalidate=0
allow_file_create=0
time_based
norandommap
randrepeat=0
lat_percentiles=1
percentile_list=99
disk_util=0
exec_prerun={SNAPSHOT}
exec_postrun={SNAPSHOT}
"""

Watch = Callable[[float], None]  # is told now and then by how many seconds a job is overdue


class Workload(NamedTuple):
    label: str
    random: bool
    size: int
    depth: int


class Job(NamedTuple):
    device: int
    workload: Workload
    direction: str


class FioRun(NamedTuple):
    mb_s: float
    latency_us: float
    p99_latency_us: float
    cpu_percent: float  # 100 for each busy CPU
    cpu_us: float  # for one request


def script(jobs: Sequence[Job], runtime_ms: int) -> str:
    return COMMON + "".join(
        f"[job{number}]\n"
        f"filename=/proc/self/fd/{device}\n"
        f"rw={'rand' if workload.random else ''}{direction}\n"
        f"bs={workload.size}\n"
        f"ioengine={'psync' if workload.depth == 1 else 'libaio'}\n"
        f"iodepth={workload.depth}\n"
        f"runtime={runtime_ms}ms\n"
        for number, (device, workload, direction) in enumerate(jobs)
    )


def run(jobs: Sequence[Job], runtime_ms: int, watch: Watch = lambda _: None) -> list[FioRun]:
    runs = []
    for job, result in zip(jobs, _attempt(jobs, runtime_ms, watch)):
        # A stall can take up the whole of a short run.  That must not cost the rest.
        longer = runtime_ms
        while result is None:
            if longer > STALL_MS:
                raise Error("fio completes no requests: check the drive, and the kernel's log")
            longer *= 4
            (result,) = _attempt([job], longer, watch)
        runs.append(result)
    return runs


def _attempt(jobs: Sequence[Job], runtime_ms: int, watch: Watch) -> list[FioRun | None]:
    folder = journal.STATE / "fio"
    with journal.MACHINE.finally_(shutil.rmtree, str(folder), True):
        folder.mkdir(exist_ok=True)
        (folder / "jobs.fio").write_text(script(jobs, runtime_ms))
        _supervise(folder, jobs, lambda idle: watch(idle - runtime_ms / 1000))

        # fio's remarks come first, in the same file.
        text = (folder / "result").read_text()
        results = json.JSONDecoder().raw_decode(text, text.index("{"))[0]["jobs"]
        runs = []
        for job, result in zip(jobs, results):
            counters = (folder / f"{result['jobname']}.{when}run.txt" for when in ("pre", "post"))
            cpus = machine.busy_fraction(*map(Path.read_text, counters)) * (os.cpu_count() or 1)
            runs.append(parse(result[job.direction], cpus))
        return runs


def _supervise(folder: Path, jobs: Sequence[Job], watch: Watch) -> None:
    command = [system.find("fio"), "--eta=never", "--output-format=json", "--output=result"]
    if all(job.direction == "read" for job in jobs):
        command.append("--readonly")
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "jobs.fio"],
            cwd=folder,
            pass_fds=list({job.device for job in jobs}),
            stdin=subprocess.DEVNULL,
            # It holds our mappings open, and so their keys.
            preexec_fn=lambda: syscall(Call.PRCTL, PR_SET_PDEATHSIG, signal.SIGKILL),
            stdout=log,
            stderr=log,
        )
    try:
        files, since = 0, time.monotonic()  # each job adds some
        # Waiting with a timeout would poll far more often, and disturb the measurement.
        while process.poll() is None:
            if (count := len(os.listdir(folder))) > files:
                files, since = count, time.monotonic()
            watch(time.monotonic() - since)
            time.sleep(POLL_SECONDS)
    finally:
        with signals.uninterrupted(), suppress(subprocess.TimeoutExpired):
            process.kill()
            process.wait(DYING_SECONDS)
    if process.returncode != 0:
        said = (folder / "log").read_text(errors="replace").strip().partition("\n")[0]
        raise Error(f"fio failed: {said or f'exit status {process.returncode}'}")


def parse(result: dict[str, Any], busy_cpus: float) -> FioRun | None:
    if not result["iops"]:
        return None
    return FioRun(
        mb_s=result["bw_bytes"] / stats.MB,
        latency_us=result["lat_ns"]["mean"] / 1e3,
        p99_latency_us=result["lat_ns"]["percentile"]["99.000000"] / 1e3,
        cpu_percent=busy_cpus * 100,
        cpu_us=busy_cpus * 1e6 / result["iops"],
    )
