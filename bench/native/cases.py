# SPDX-License-Identifier: GPL-2.0-only
"""What the native benchmark times, and what it makes of the times."""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from statistics import geometric_mean

from xts_aesni import output

MEASURE = "build/bench/measure"
OURS = "xts_aesni "
LIBRARIES = ("OpenSSL", "libgcrypt", "wolfCrypt")

Cycles = dict[str, float]  # per call, by contender


@dataclass(frozen=True)
class Job:
    aes_bits: int
    operation: str
    bytes: int
    memory: str = "warm"
    sectors: str = "scattered"


@dataclass(frozen=True)
class JobCost:
    case: Job
    cycles: Cycles
    ratio: float  # our best path's speed over stock's best
    ratio_range: tuple[float, float]  # the same, over all passes


@dataclass(frozen=True)
class JobCosts:
    ours: str
    stock: str
    results: list[JobCost]


HEADLINE = Job(256, "encrypt", 4096)
SECTORS = Job(256, "encrypt", 512, "warm", "consecutive")


def quick_cases() -> list[Job]:
    return [
        Job(bits, operation, size, "warm", sectors)
        for bits in (256, 128)
        for operation in ("encrypt", "decrypt")
        for size, sectors in ((512, "consecutive"), (4096, "scattered"))
    ]


def all_cases() -> list[Job]:
    cases = []
    for bits in (256, 128):
        for operation in ("encrypt", "decrypt"):
            sizes = (16, 64, 100, 256, 512, 1024, 4096, 16384, 65536)
            cases += [Job(bits, operation, size) for size in sizes]
            cases += [
                Job(bits, operation, 512, "warm", "consecutive"),
                Job(bits, operation, 512, "dram", "consecutive"),
                Job(bits, operation, 4096, "dram"),
            ]
        cases.append(Job(bits, "setkey", 0))
    return cases


def launch(main: Callable[[], None]) -> None:
    try:
        main()
    except subprocess.CalledProcessError as error:
        print(f"bench: {error.cmd[0]} failed with status {error.returncode}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def build() -> None:
    make = ["env", "-u", "MAKEFLAGS", "make", "-s", "-j2", "-f", "bench/native/Makefile"]
    subprocess.run(make, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def measure(cases: Sequence[Job], samples: int, passes: int) -> JobCosts:
    """Time every case once a pass, and keep each case's quietest pass.

    Another tenant of the core slows every contender for seconds at a time, and
    not all equally.  Passes that lie seconds apart give each case a quiet one.
    """
    with subprocess.Popen(
        [MEASURE, str(samples)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as program:
        assert program.stdin and program.stdout
        runs: dict[Job, list[Cycles]] = {case: [] for case in cases}
        for case in output.track("timing", list(cases) * passes):
            print(*astuple(case), file=program.stdin, flush=True)
            if not (line := program.stdout.readline()):
                raise subprocess.CalledProcessError(program.wait(), program.args)
            runs[case].append(json.loads(line))

    def quietest(case: Job) -> Cycles:
        return min(runs[case], key=lambda run: geometric_mean(filter(None, run.values())))

    def best(family: str) -> str:
        cycles = quietest(HEADLINE)
        return min((name for name in cycles if name.startswith(family)), key=cycles.__getitem__)

    # The program lists the newest kernel's drivers last.
    newest = [name for name in quietest(HEADLINE) if name.startswith("linux-")][-1].split()[0]
    ours, stock = best(OURS), best(f"{newest} ")
    results = []
    for case in cases:
        cycles = quietest(case)
        ratios = [run[stock] / run[ours] for run in runs[case]]
        results.append(
            JobCost(case, cycles, cycles[stock] / cycles[ours], (min(ratios), max(ratios)))
        )
    return JobCosts(ours, stock, results)
