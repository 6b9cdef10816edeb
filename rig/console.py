# SPDX-License-Identifier: GPL-2.0-only
"""Judge a guest by its console."""

import re
from collections.abc import Sequence

from .common import RigError

WARNING = re.compile(
    r"WARNING:|BUG:|UBSAN:|Oops|Kernel panic|Call Trace:|general protection fault"
    r"|\balg: .*(failed|mismatch|corrupted|overran)"
)
# Bits of /proc/sys/kernel/tainted.
BAD_TAINTS = {4: "machine check", 5: "bad page", 7: "oops", 9: "warning", 14: "lockup"}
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
    if taints := [name for bit, name in BAD_TAINTS.items() if int(reports["tainted"]) & 1 << bit]:
        raise _failure(f"the kernel tainted itself ({', '.join(taints)})", tail)
    missing = [path for path in expected if path not in reports.get("paths", "").split()]
    if missing:
        raise _failure(f"expected paths did not register: {', '.join(missing)}", tail)
    return int(reports["status"])
