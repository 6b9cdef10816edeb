# SPDX-License-Identifier: GPL-2.0-only
"""Judge a guest by its console."""

import re
from collections.abc import Sequence

from .common import RigError

WARNING = re.compile(
    r"WARNING:|BUG:|UBSAN:|Oops|Kernel panic|Call Trace:|general protection fault"
    r"|\balg: .*(failed|mismatch|corrupted|overran)"
)
# The taints M, B, D, W and L: a machine check, a bad page, an oops, a warning, a lockup.
BAD_TAINTS = 1 << 4 | 1 << 5 | 1 << 7 | 1 << 9 | 1 << 14
EXCERPT_LINES = 60


def _failure(reason: str, lines: Sequence[str]) -> RigError:
    return RigError("\n    ".join([reason, *lines]))


def judge(console: str, expected: Sequence[str], timed_out: bool) -> int:
    """Return the command's exit status, or raise if the run counts for nothing."""
    lines = console.splitlines()
    reports = dict(re.findall(r"vm-report: (\w+) ?(.*)", "\n".join(lines)))
    tail = lines[-EXCERPT_LINES:]

    for number, line in enumerate(lines):
        if WARNING.search(line):
            excerpt = lines[max(number - 5, 0) :][:EXCERPT_LINES]
            raise _failure("the kernel logged a warning:", excerpt)
    if timed_out:
        raise _failure("the guest timed out", tail)
    if "status" not in reports:
        raise _failure("the guest did not run the command to its end", tail)
    if int(reports["tainted"]) & BAD_TAINTS:
        raise _failure(f"the kernel tainted itself ({reports['tainted']})", tail)
    missing = [path for path in expected if path not in reports.get("paths", "").split()]
    if missing:
        raise _failure(f"expected paths did not register: {', '.join(missing)}", tail)
    return int(reports["status"])
