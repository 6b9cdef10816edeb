# SPDX-License-Identifier: GPL-2.0-only
"""The suites: those that tests/suites/ declares, and those found in the tests themselves."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

from . import guest_tests, tiers
from .common import RigError
from .kernels import SETS
from .results import FORMATS
from .tiers import TIERS, within


@dataclass(frozen=True)
class Suite:
    name: str
    tier: str
    command: str
    format: str
    seconds: float
    sets: list[str] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)
    skips: list[str] = field(default_factory=list)
    host: bool = False


def _lines(path: Path, start: str) -> dict[int, str]:
    """The lines that start so, by their index."""
    lines = enumerate(path.read_text().splitlines())
    return {index: line for index, line in lines if line.startswith(start)}


def declared(path: Path) -> Iterator[Suite]:
    """The suites of a TOML file, once for each of their kernels."""
    marks = [tiers.mark(path, index) for index in _lines(path, "[[suite]]")]
    try:
        tables = zip(marks, tomllib.loads(path.read_text())["suite"], strict=True)
        suites = [(mark, Suite(tier=mark.tier, **table)) for mark, table in tables]
    except KeyError:
        raise RigError(f"{path}: no [[suite]] table") from None
    except (TypeError, ValueError) as error:
        raise RigError(f"{path}: {error}") from None
    for mark, suite in suites:
        if suite.format not in FORMATS or {*suite.kernels} - {*SETS}:
            raise RigError(f"{path}: {suite.name} has an unknown format or kernel")
        if not suite.kernels:
            yield suite
        for kernel, tier in mark.by_kernel(suite.kernels).items():
            yield replace(
                suite,
                name=f"{suite.name}-{kernel}",
                tier=tier,
                command=f"kernel={kernel}\n{suite.command}",
                sets=[*suite.sets, SETS[kernel]],
            )


def guests(folder: Path) -> Iterator[Suite]:
    """A suite for each kernel, in the first tier that has a test for it."""
    marks = [mark for path in folder.rglob("test_*.py") for mark in tiers.marks(path).values()]
    for kernel in guest_tests.KERNELS:
        named = [mark.by_kernel(guest_tests.KERNELS)[kernel] for mark in marks]
        yield Suite(
            name=f"guest-{kernel}",
            tier=min(named, key=TIERS.index, default="full"),
            command=f"tests/guest/run --tier $tier {kernel}",
            format="pytest",
            seconds=130,
            sets=[SETS[kernel], *guest_tests.SETS],
            skips=["XTS_AESNI_SHARED is not set"],
        )


def _boots(program: Path) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """Read the lines `# vm: KERNEL... [VM-OPTION...] [-- CASE-OR-VARIABLE...]`."""
    if not (lines := _lines(program, "# vm")):
        raise RigError(f"{program}: no '# vm:' line names its kernels")
    for index, line in lines.items():
        match = re.fullmatch(r"# vm: (\w.*?)( --\w.*?)?(?: -- (.*))?", line)
        if not match or {*match[1].split()} - {*SETS}:
            raise RigError(f"{program}:{index + 1}: expected '# vm:' and known kernels")
        kernels, options, words = match.groups("")
        for kernel, tier in tiers.mark(program, index).by_kernel(kernels.split()).items():
            yield tier, kernel, shlex.split(options), words.split()


def selftests(folder: Path, limit: str) -> Iterator[Suite]:
    """A suite for each boot.  Programs that give no option share their kernel's."""
    boots: dict[str, tuple[list[str], list[str], dict[str, str]]] = {}
    for program in sorted(folder.glob("*.sh")):
        if not program.read_text().startswith("#!"):
            continue
        for tier, kernel, options, words in _boots(program):
            if not within(tier, limit):
                continue
            name = f"selftests-{kernel}"
            if options:
                name += f"-{program.stem}"
                again = sum(other.startswith(name) for other in boots)
                name += f"-{again + 1}" if again else ""
            options = ["--kernel", kernel, *(each for each in options if each != "--alone")]
            named, _, programs = boots.setdefault(name, ([], options, {}))
            named.append(tier)
            cases = ",".join(word for word in words if "=" not in word)
            variables = [word for word in words if "=" in word]
            # A later line replaces an earlier one, which may have named only some cases.
            programs[program.stem] = shlex.join([*variables, f"{program.stem}:{cases}".rstrip(":")])
    for name, (named, options, programs) in boots.items():
        command = f"selftests/run-in-vm {shlex.join(options)} -- {' '.join(programs.values())}"
        sets = [SETS[options[1]], "linux-source", "vm", "guest", "selftests", "samples.src"]
        tier = min(named, key=TIERS.index)
        yield Suite(name, tier, command, "tap", 13 * len(programs), sets)


def boot_scenario(path: Path) -> Suite:
    return Suite(
        name=f"boot-{path.stem.replace('_', '-')}",
        tier=tiers.mark(path).tier,
        command=f"tests/boot/run {path.stem}",
        format="tap",
        seconds=110,
        sets=["boot", "deb"],
        skips=["needs root", "Debian 11 has left the mirror"],
        host=True,
    )


def load(top: Path, tier: str) -> list[Suite]:
    """Every suite up to tier."""
    suites = [suite for path in sorted(top.glob("tests/suites/*.toml")) for suite in declared(path)]
    suites += guests(top / "tests/guest")
    suites += selftests(top / "selftests", tier)
    suites += map(boot_scenario, sorted(top.glob("tests/boot/scenarios/*.sh")))
    names = [suite.name for suite in suites]
    for name in names:
        if names.count(name) > 1:
            raise RigError(f"two suites are named {name}")
    return [suite for suite in suites if within(suite.tier, tier)]


def select(suites: Sequence[Suite], patterns: Sequence[str]) -> list[Suite]:
    """The suites that match a pattern, if there is any, longest first."""
    patterns = patterns or ["*"]
    for pattern in patterns:
        if not any(fnmatch(suite.name, pattern) for suite in suites):
            raise RigError(f"no suite of this tier matches '{pattern}'")
    chosen = [suite for suite in suites if any(fnmatch(suite.name, each) for each in patterns)]
    return sorted(chosen, key=lambda suite: -suite.seconds)
