# SPDX-License-Identifier: GPL-2.0-only
"""Run cases through drivers, and judge what comes back."""

import socket
from collections.abc import Mapping, Sequence
from typing import Any

from .. import output
from ..kernel import afalg
from .case import Answers, Case

Tally = dict[str, Any]  # a driver's, as docs/validate.md lists its fields


def run(cases: Sequence[Case], links: Mapping[str, socket.socket]) -> tuple[list[Tally], Answers]:
    """Also returns the answers, which are the first driver's where the file has none."""
    supported, tallies = [case for case in cases if not case.unsupported], []
    first: dict[str, tuple[bytes, str]] = {}  # by case: the answer, and the driver that gave it
    for driver, link in links.items():
        counts, mismatches = {"passed": 0, "answered": 0}, []
        for case in output.track(f"validating {driver}", supported):
            try:
                got = b"".join(afalg.crypt(link, case.key, case.encrypt, case.units()))
            except OSError as error:
                mismatches.append({"case": case.name, "problem": f"refused: {error.strerror}"})
                continue
            mine = (case.expected, "the file") if case.expected else (got, driver)
            wanted, source = first.setdefault(case.name, mine)
            if got == wanted:
                counts["passed" if case.expected else "answered"] += 1
            else:
                mismatches.append({"case": case.name, "problem": _difference(got, wanted, source)})
        counts |= {"failed": len(mismatches), "unsupported": len(cases) - len(supported)}
        tallies.append({"driver": driver, **counts, "mismatches": mismatches})
    return tallies, {name: answer for name, (answer, _) in first.items()}


def _difference(got: bytes, wanted: bytes, source: str) -> str:
    blocks = (slice(start, start + 16) for start in range(0, max(len(got), len(wanted)), 16))
    block = next(block for block in blocks if got[block] != wanted[block])
    return f"at byte {block.start} got {got[block].hex()}, but {source} has {wanted[block].hex()}"
