# SPDX-License-Identifier: GPL-2.0-only
"""Count the tests in a suite's output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Counts:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    # The line that explains each skip.
    reasons: list[str] = field(default_factory=list, compare=False)

    def fail_skips(self, expected: Sequence[str]) -> list[str]:
        """Count as failed, and return, each skip whose reason has none of these phrases."""
        reasons = self.reasons + ["no reason given"] * (self.skipped - len(self.reasons))
        others = [line for line in reasons if not any(phrase in line for phrase in expected)]
        self.skipped -= len(others)
        self.failed += len(others)
        return others

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped
        )

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed, {self.skipped} skipped"


@dataclass
class _Level:
    depth: int
    planned: int | None = None
    seen: int = 0
    failed: bool = False


# KTAP nests by indenting, and kselftest by commenting out.  dmesg adds the time.
TAP_LINE = re.compile(
    r"(?:\[ *[\d.]+\] )?(?P<indent>(?:# | )*)"
    r"(?:(?P<result>ok|not ok)(?: \d+\b|$)|1\.\.(?P<plan>\d+)(?: |$)|(?P<bail>Bail out!))"
)


def tap(output: str) -> Counts:
    """Count the innermost results.  A plan that was not kept counts as a failure."""
    tally = Counts()
    levels: list[_Level] = []

    def close(depth: int) -> list[_Level]:
        closed = [level for level in levels if level.depth > depth]
        for level in closed:
            levels.remove(level)
            # KUnit gives no plan for a test's parameters.
            if level.planned != level.seen and (level.planned is not None or not level.depth):
                tally.failed += 1
                level.failed = True
        return closed

    for line in output.splitlines():
        if not (match := TAP_LINE.match(line)):
            continue
        if match["bail"]:
            tally.failed += 1
            continue
        depth = len(match["indent"])
        inner = close(depth)
        if match["plan"] and levels and levels[-1].planned is not None:
            close(depth - 1)
        if not levels or levels[-1].depth < depth:
            levels.append(_Level(depth))
        level = levels[-1]
        if match["plan"]:
            level.planned = int(match["plan"])
            continue

        level.seen += 1
        level.failed |= any(each.failed for each in inner)
        if match["result"] == "not ok":
            level.failed = True
            tally.failed += not any(each.failed for each in inner)
        elif not any(each.seen for each in inner):
            if re.search(r"#\s*skip", line[match.end() :], re.IGNORECASE):
                tally.skipped += 1
                tally.reasons.append(line.strip())
            else:
                tally.passed += 1
    close(-1)
    return tally


def pytest(output: str) -> Counts:
    """Add up the closing line of each pytest run."""
    tally = Counts()
    for line in re.findall(r"^=* ?(\d+ \w+(?:, \d+ \w+)*) in [\d.]+s", output, re.MULTILINE):
        counts = {word.removesuffix("s"): int(n) for n, word in map(str.split, line.split(", "))}
        tally += Counts(
            counts.get("passed", 0) + counts.get("xpassed", 0),
            counts.get("failed", 0) + counts.get("error", 0),
            counts.get("skipped", 0) + counts.get("xfailed", 0),
        )
    for times, line in re.findall(r"^(?:SKIPPED \[(\d+)\]|XFAIL) (.*)", output, re.MULTILINE):
        tally.reasons += [line] * int(times or 1)
    return tally


FORMATS = {"tap": tap, "pytest": pytest}


def count(form: str, output: str, status: int) -> Counts:
    """A suite's tally.  One that ran no test, or exited with an error, has failed."""
    tally = FORMATS[form](output)
    if status or tally == Counts():
        tally.failed = max(tally.failed, 1)
    return tally
