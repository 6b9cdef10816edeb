# SPDX-License-Identifier: GPL-2.0-only
"""The one way to set a test's tier: the comment `# tier: TIER [KERNEL...]`.

Directly above a test, it is that test's.  Among a file's opening comments, it is for
the file's other tests.  If it names kernels, the test is in `full` on the rest.

This is also a pytest plugin, for Python 3.9 too, which adds the option --tier.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from .common import RigError

if TYPE_CHECKING:
    from pytest import Config, Item, Parser

TIERS = ["check", "test", "full"]
# How a Python test, a selftest's boot and a declared suite begin.
TEST_STARTS = ("@", "def test", "# vm:", "[[suite]]")
WHOLE_FILE = -1


@dataclass(frozen=True)
class Mark:
    place: str
    tier: str
    kernels: tuple[str, ...] = ()

    def by_kernel(self, kernels: list[str]) -> dict[str, str]:
        """The tier on each of the kernels that the test runs on."""
        for kernel in self.kernels:
            if kernel not in kernels:
                raise RigError(f"{self.place}: this test does not run on '{kernel}'")
        return {k: self.tier if k in (self.kernels or kernels) else "full" for k in kernels}


def within(tier: str, limit: str) -> bool:
    return TIERS.index(tier) <= TIERS.index(limit)


@cache
def marks(path: Path) -> dict[int, Mark]:
    """A file's marks, by the index of the line on which their test begins."""
    lines = path.read_text().splitlines()
    found = {}
    for index, line in enumerate(lines):
        if not (match := re.match(r"#\s*tier\s*:(.*)", line, re.IGNORECASE)):
            continue
        place = f"{path}:{index + 1}"
        tier, *kernels = match[1].split() or [""]
        if tier not in TIERS:
            raise RigError(f"{place}: the tier must be one of {', '.join(TIERS)}")
        above, below = "".join(lines[index - 1 : index]), "".join(lines[index + 1 : index + 2])
        if below.startswith(TEST_STARTS) and not above.startswith(("@", ")")):
            found[index + 1] = Mark(place, tier, tuple(kernels))
        elif all(each[:1] in ("#", "") for each in lines[:index]) and WHOLE_FILE not in found:
            found[WHOLE_FILE] = Mark(place, tier, tuple(kernels))
        else:
            raise RigError(f"{place}: this belongs above a test's first line, or at the file's top")
    return found


def mark(path: Path, index: int = WHOLE_FILE, default: str = "full") -> Mark:
    """The mark that holds for the test that begins on this line."""
    return marks(path).get(index) or marks(path).get(WHOLE_FILE) or Mark(str(path), default)


def mark_of(test: Item, default: str = "full") -> Mark:
    path, index, _ = test.reportinfo()
    return mark(Path(path), index or 0, default)


def pytest_addoption(parser: Parser) -> None:
    parser.addoption("--tier", choices=TIERS, help="run the host tests of this tier alone")


def pytest_collection_modifyitems(config: Config, items: list[Item]) -> None:
    if tier := config.getoption("tier"):
        items[:] = [test for test in items if mark_of(test, default="check").tier == tier]
