# SPDX-License-Identifier: GPL-2.0-only
"""The suites: those that tests/suites/ declares, and those found in the tests themselves."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

from .common import RigError
from .kernels import SETS
from .results import FORMATS

TIERS = ["check", "test", "full"]
# For a selftest that has no such lines of its own.
USUAL_BOOTS = "# vm test: 6.12\n# vm full: 5.10 6.1 7.3\n"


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


def within(tier: str, limit: str) -> bool:
    return TIERS.index(tier) <= TIERS.index(limit)


def declared(path: Path) -> Iterator[Suite]:
    """The suites of a TOML file, once for each of their kernels."""
    try:
        suites = [Suite(**table) for table in tomllib.loads(path.read_text())["suite"]]
    except KeyError:
        raise RigError(f"{path}: no [[suite]] table") from None
    except (TypeError, tomllib.TOMLDecodeError) as error:
        raise RigError(f"{path}: {error}") from None
    for suite in suites:
        if suite.tier not in TIERS or suite.format not in FORMATS or {*suite.kernels} - {*SETS}:
            raise RigError(f"{path}: {suite.name} has an unknown tier, format or kernel")
        if not suite.kernels:
            yield suite
        for kernel in suite.kernels:
            yield replace(
                suite,
                name=f"{suite.name}-{kernel}",
                command=f"kernel={kernel}\n{suite.command}",
                sets=[*suite.sets, SETS[kernel]],
            )


def _boots(program: Path) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """Read the lines `# vm TIER: KERNEL... [VM-OPTION...] [-- CASE-OR-VARIABLE...]`."""
    pattern = re.compile(r"^# vm (\w*):(.*?)( --\w.*?)?(?: -- (.*))?$", re.MULTILINE)
    lines = pattern.findall(program.read_text()) or pattern.findall(USUAL_BOOTS)
    for tier, kernels, options, words in lines:
        if tier not in TIERS or not kernels.split() or {*kernels.split()} - {*SETS}:
            raise RigError(f"{program}: '# vm {tier}:{kernels}' has an unknown tier or kernel")
        for kernel in kernels.split():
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
            tiers, _, programs = boots.setdefault(name, ([], options, {}))
            tiers.append(tier)
            cases = ",".join(word for word in words if "=" not in word)
            variables = [word for word in words if "=" in word]
            # A later line replaces an earlier one, which may have named only some cases.
            programs[program.stem] = shlex.join([*variables, f"{program.stem}:{cases}".rstrip(":")])
    for name, (tiers, options, programs) in boots.items():
        command = f"selftests/run-in-vm {shlex.join(options)} -- {' '.join(programs.values())}"
        sets = [SETS[options[1]], "linux-source", "vm", "guest", "selftests", "samples.src"]
        tier = min(tiers, key=TIERS.index)
        yield Suite(name, tier, command, "tap", 13 * len(programs), sets)


def boot_scenario(path: Path) -> Suite:
    """In the full tier, unless a comment marks it."""
    return Suite(
        name=f"boot-{path.stem.replace('_', '-')}",
        tier="test" if "\n# tier: test\n" in path.read_text() else "full",
        command=f"tests/boot/run {path.stem}",
        format="tap",
        seconds=100,
        skips=["needs root"],
        host=True,
    )


def load(top: Path, tier: str) -> list[Suite]:
    """Every suite up to tier."""
    suites = [suite for path in sorted(top.glob("tests/suites/*.toml")) for suite in declared(path)]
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
