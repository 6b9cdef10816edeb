# SPDX-License-Identifier: GPL-2.0-only
"""Run the tests of tests/guest/ on a kernel, in as few boots as they allow."""

import argparse
import io
import subprocess
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from . import kernels, tiers
from .common import SCRIPTS, TOP, RigError, enter_toolbox, launch

if TYPE_CHECKING:
    from pytest import Item

SETS = ["vm", "guest", "command", "evaluate", "volumes", "tokens", "samples.src"]
# Those that have a suite.
KERNELS = ["6.1", "6.12", "7.3"]
# One kernel has a second CPU, which slows the emulator.
OPTIONS = {"7.3": ["--cpus=2"]}
# These only spare the emulator work.
APPEND = "--append=mitigations=off norandmaps no5lvl"


class Collector:
    """A pytest plugin that notes every test, and those that the command line selects."""

    def __init__(self) -> None:
        self.found: list[Item] = []
        self.selected: list[Item] = []

    def pytest_itemcollected(self, item: "Item") -> None:
        self.found.append(item)

    def pytest_collection_modifyitems(self, items: "list[Item]") -> None:
        self.selected = items  # pytest goes on to prune this list


def collect(arguments: Sequence[str]) -> Collector:
    import pytest  # which only the toolbox has

    collector = Collector()
    with redirect_stdout(io.StringIO()) as printed:
        status = pytest.main(["--collect-only", "-qq", *arguments], plugins=[collector])
    if status:
        raise RigError(f"pytest cannot collect the tests:\n{printed.getvalue()}")
    return collector


def is_due(test: "Item", kernel: str, tier: str) -> bool:
    marker = test.get_closest_marker("only_on")
    if marker and {*marker.args} - {*KERNELS}:
        raise RigError(f"{test.nodeid}: only_on takes some of {', '.join(KERNELS)}")
    if marker and kernel not in marker.args:
        return False
    return tiers.within(tiers.mark_of(test).by_kernel(KERNELS).get(kernel, "full"), tier)


def boots(tests: "Sequence[Item]") -> "list[tuple[Sequence[str], list[Item]]]":
    """Each boot's options for scripts/vm, and its tests."""
    groups: dict[tuple[Sequence[str], str], list[Item]] = {}
    for test in tests:
        options = marker.args if (marker := test.get_closest_marker("vm")) else ()
        owner = test.nodeid if test.get_closest_marker("own_boot") else ""
        groups.setdefault((options, owner), []).append(test)
    return [(options, group) for (options, _), group in groups.items()]


def names(tests: "Sequence[Item]", found: "Sequence[Item]") -> list[str]:
    """Name tests by their file or function, where that brings in no others."""
    if any("::" in argument for argument in tests[0].config.args):
        return [test.nodeid for test in tests]

    def prefixes(test: "Item") -> list[str]:
        return [test.nodeid.partition("::")[0], test.nodeid.partition("[")[0]]

    taken = {prefix for other in {*found} - {*tests} for prefix in prefixes(other)}
    shortest = (next((p for p in prefixes(t) if p not in taken), t.nodeid) for t in tests)
    return list(dict.fromkeys(shortest))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tier", choices=("test", "full"), default="full", help="default: %(default)s")
    add("--list", action="store_true", help="name each boot's tests and run nothing")
    add("kernel", choices=kernels.SETS)
    add("pytest", nargs=argparse.REMAINDER, help="pytest's arguments that select tests")
    args = parser.parse_args()
    sets, pytest = [kernels.SETS[args.kernel], *SETS], ["python3", "-m", "pytest"]
    if args.kernel == "5.10":
        sets, pytest = [*sets, "bullseye/command"], ["tests/pytest-3.9"]
    enter_toolbox(sets)

    tests = collect(["-o", "testpaths=tests/guest", *args.pytest])
    due = [test for test in tests.selected if is_due(test, args.kernel, args.tier)]
    if not due:
        raise RigError(f"none of these tests is for {args.kernel} in the tier '{args.tier}'")
    # The tiers take the files in opposite orders, so that no test comes to rely on one.
    due.sort(key=lambda test: test.path, reverse=args.tier == "full")

    folders = [TOP / "bench/module", *(path.parent for path in TOP.glob("tests/guest/**/Kbuild"))]
    vm = [str(SCRIPTS / "vm"), f"--kernel={args.kernel}", "--timeout=3000", APPEND]
    vm += [*OPTIONS.get(args.kernel, []), *(f"--modules={folder}" for folder in folders)]
    status = 0
    for options, group in boots(due):
        chosen = names(group, tests.found)
        if args.list:
            print(" ".join(["boot", *options]), *chosen, sep="\n    ")
        else:
            command = [*vm, *options, "--", *pytest, "-q", "--durations=10"]
            status = max(status, abs(subprocess.call([*command, *chosen])))
    return status


if __name__ == "__main__":
    launch(main, "tests/guest/run")
