# SPDX-License-Identifier: GPL-2.0-only
"""Measure our driver against the kernel's own.

Runs `cryptsetup benchmark` with each driver on top in turn, then times both
inside the kernel on the requests that dm-crypt sends. Open volumes keep their
driver, and priorities are put back however the command ends. Needs root.

exit codes: 0 measured, 1 a driver gave a wrong answer, 2 error, 130 interrupted
"""

import argparse
import itertools
from collections.abc import Iterator
from contextlib import ExitStack

from .. import arguments, output, system
from ..errors import Error, Exit, Unavailable
from ..kernel import drivers
from ..measure import bench, cryptsetup_benchmark, machine
from ..measure.comparison import Case, Row, print_rows, summarise

KEY_BITS = (256, 512)
DIRECTIONS = ("encrypt", "decrypt")
REQUESTS = (("consecutive", 512), ("scattered", 512), ("consecutive", 4096), ("af_alg", 65536))
SAMPLES_PER_ROUND = 20

# Rough costs, in seconds, so that the time left is about right.
CRYPTSETUP_RUN = 2.2
KERNEL_ROUND = 0.05


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--rounds",
        type=arguments.integer(1, bench.MAX_ROUNDS // SAMPLES_PER_ROUND),
        default=3,
        metavar="N",
        help="how often to repeat everything; a round takes ten seconds (default: 3)",
    )
    parser.add_argument("--only", choices=("cryptsetup", "kernel"), help="skip the other part")
    parser.add_argument("--driver", metavar="NAME", help="measure this one (default: our best)")
    parser.add_argument(
        "--against", metavar="NAME", help="compare it with this one (default: the kernel's best)"
    )
    output.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    system.require_root()
    here = machine.describe()
    with drivers.exclusive(), ExitStack() as stack:
        ours = drivers.named(args.driver) if args.driver else drivers.ours()
        stock = drivers.named(args.against) if args.against else drivers.stock()
        pair = (stock.name, ours.name)
        parts, module, skipped = _prepare(args.only, stack)

        cases = list(_kernel_cases(here["cpus"])) if module else []
        cost = len(cases) * KERNEL_ROUND
        if "cryptsetup" in parts:
            cost += len(KEY_BITS) * len(pair) * CRYPTSETUP_RUN
        rows: list[Row] = []
        with output.progress("comparing", cost * args.rounds) as advance:
            # The kernel's part goes first: it is quick, and checks both drivers' output.
            if module:
                rows += [_time_kernel(module, pair, case, args.rounds, advance) for case in cases]
            if "cryptsetup" in parts:
                rows[:0] = _time_cryptsetup(pair, args.rounds, advance)

    if args.json:
        names = {"stock": stock.name, "ours": ours.name}
        output.print_json({"machine": here, "drivers": names, "rows": rows, "skipped": skipped})
    else:
        print(f"{machine.summary(here)}\nstock is {stock.name}, ours is {ours.name}")
        print_rows(rows)
        if here["emulated"]:
            print(machine.EMULATED)
    return Exit.OK


def _prepare(
    only: str | None, stack: ExitStack
) -> tuple[list[str], bench.Bench | None, dict[str, str]]:
    """The parts that can run, the module if it is one of them, and why the others cannot."""
    parts, module, skipped = [], None, {}
    for part in [only] if only else ["cryptsetup", "kernel"]:
        try:
            if part == "kernel":
                module = stack.enter_context(bench.loaded())
            else:
                cryptsetup_benchmark.require()
            parts.append(part)
        except Unavailable as error:
            skipped[part] = str(error)
    if not parts:
        raise Error("; or else, ".join(skipped.values()))
    for part, reason in skipped.items():
        output.note(f"skipping the {part} rows: {reason}")
    return parts, module, skipped


def _time_cryptsetup(pair: tuple[str, str], rounds: int, advance: output.Advance) -> Iterator[Row]:
    for key_bits in KEY_BITS:
        runs: tuple[list[dict[str, float]], ...] = ([], [])
        for number in range(rounds):
            # Swap who goes first, so that drift favours neither.
            for side in (1, 0) if number % 2 else (0, 1):
                advance(0, f"cryptsetup benchmark, {key_bits}-bit key, {pair[side]}")
                runs[side].append(cryptsetup_benchmark.run(pair[side], key_bits))
                advance(CRYPTSETUP_RUN)
        for direction in DIRECTIONS:
            size = cryptsetup_benchmark.REQUEST_BYTES
            stock, ours = ([speeds[direction] for speeds in side] for side in runs)
            yield summarise(Case("cryptsetup", "af_alg", size, 1, key_bits, direction), stock, ours)


def _kernel_cases(all_cpus: int) -> Iterator[Case]:
    for cpus, (shape, size), key_bits, direction in itertools.product(
        sorted({1, all_cpus}), REQUESTS, KEY_BITS, DIRECTIONS
    ):
        yield Case("kernel", shape, size, cpus, key_bits, direction)


def _time_kernel(
    module: bench.Bench, pair: tuple[str, str], case: Case, rounds: int, advance: output.Advance
) -> Row:
    timings = module.time(
        [bench.Cipher(name, case.key_bits) for name in pair],
        case.direction,
        rounds * SAMPLES_PER_ROUND,
        case.size,
        case.shape,
        # dm-crypt decrypts where the disk left the data, and encrypts into pages of its own.
        in_place=case.direction == "decrypt" and case.shape != "af_alg",
        all_cpus=case.cpus > 1,
    )
    advance(rounds * KERNEL_ROUND, "timing requests in the kernel")
    stock, ours = ([case.size / ns * 1e9 / 2**20 for ns in timing.ns] for timing in timings)
    return summarise(case._replace(cpus=timings[0].cpus), stock, ours)
