# SPDX-License-Identifier: GPL-2.0-only
"""Run the suites up to TIER.  Their output goes to build/logs/."""

import argparse
import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import results, suites
from .common import BUILD, TOP, launch
from .preparation import prepare, toolbox
from .results import Counts
from .suites import Suite
from .tiers import TIERS

# Enough for a suite that must first build a kernel.
MIN_TIMEOUT = 3600
EXCERPT_LINES = 80


@dataclass
class Running:
    suite: Suite
    process: subprocess.Popen[bytes]
    log: Path
    started: float


def start(suite: Suite, tier: str) -> Running:
    log = BUILD / "logs" / f"{suite.name}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [
        *("timeout", "--verbose", "--kill-after=30", str(max(MIN_TIMEOUT, 10 * suite.seconds))),
        *([] if suite.host else toolbox(suite.sets)),
        *("bash", "-e", "-o", "pipefail", "-c", f"tier={tier}\n{suite.command}"),
    ]
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=TOP,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    return Running(suite, process, log, time.monotonic())


def finish(job: Running, cpu_seconds: float) -> Counts:
    output = job.log.read_text(errors="replace")
    tally = results.count(job.suite.format, output, job.process.returncode)
    unexpected = tally.fail_skips(job.suite.skips)
    verdict = "FAIL" if tally.failed else "pass" if tally.passed else "skip"
    seconds = time.monotonic() - job.started
    print(f"{verdict}  {job.suite.name:34} {seconds:4.0f} s {cpu_seconds:4.0f} s CPU  ({tally})")
    if verdict == "skip":
        print(f"    {tally.reasons[0]}")
    if tally.failed:
        lines = output.splitlines()
        earlier = [line for line in lines[:-EXCERPT_LINES] if "not ok" in line]
        for line in earlier[:EXCERPT_LINES] + lines[-EXCERPT_LINES:]:
            print(f"    | {line}")
        for line in unexpected:
            print(f"    unexpected skip: {line}")
        print(f"    exit status {job.process.returncode}; see {job.log.relative_to(TOP)}")
    print(end="", flush=True)
    return tally


def run_all(waiting: list[Suite], tier: str, width: int) -> Counts:
    total = Counts()
    jobs: dict[int, Running] = {}
    try:
        while waiting or jobs:
            while waiting and len(jobs) < width:
                job = start(waiting.pop(0), tier)
                jobs[job.process.pid] = job
            pid, status, usage = os.wait4(-1, 0)
            job = jobs.pop(pid)
            job.process.returncode = os.waitstatus_to_exitcode(status)
            total += finish(job, usage.ru_utime + usage.ru_stime)
    finally:
        for pid in jobs:
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGTERM)
    return total


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tier", choices=TIERS)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these; wildcards work")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="suites at a time (2)")
    parser.add_argument("--list", action="store_true", help="name the suites and run nothing")
    args = parser.parse_intermixed_args()
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")

    chosen = suites.select(suites.load(TOP, args.tier), args.names)
    if args.list:
        for suite in sorted(chosen, key=lambda suite: suite.name):
            print(f"{suite.name:34} {suite.tier:6} {suite.seconds:5.0f} s")
        return 0
    started = time.monotonic()
    chosen = prepare(chosen)
    print(f"Running {len(chosen)} suites, {args.jobs} at a time", flush=True)
    total = run_all(chosen, args.tier, args.jobs)
    used = os.times()
    cpu_seconds = used.children_user + used.children_system
    print(f"In all, {time.monotonic() - started:.0f} s and {cpu_seconds:.0f} s CPU")
    print(total)
    return int(total.failed > 0)


if __name__ == "__main__":
    launch(main, "scripts/run-tests")
