# SPDX-License-Identifier: GPL-2.0-only
"""Run cases through drivers, and judge what comes back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .. import output
from ..kernel import afalg
from .case import Case


class Mismatch(NamedTuple):
    case: str
    problem: str


class DriverTally(NamedTuple):
    driver: str
    passed: int  # equal to an answer that came with the file
    answered: int  # the file had no answer, and no other driver disagreed
    unsupported: int
    mismatches: list[Mismatch]


def run(
    cases: Sequence[Case], ciphers: Sequence[afalg.Xts], advance: output.Advance
) -> tuple[list[DriverTally], dict[str, bytes]]:
    """Each driver's tally, and the answers to the cases that had none."""
    supported = [case for case in cases if not case.unsupported]
    tallies = []
    first: dict[str, tuple[bytes, str]] = {}  # by case: the answer, and the driver that gave it
    for cipher in ciphers:
        passed = answered = 0
        mismatches = []
        for case in supported:
            advance()
            try:
                cipher.set_key(case.key)
                crypt = cipher.encrypt if case.encrypt else cipher.decrypt
                got = b"".join(crypt(tweak, unit) for tweak, unit in case.units())
            except OSError as error:
                mismatches.append(Mismatch(case.name, f"refused: {error.strerror}"))
                continue
            if case.expected:
                wanted, source = case.expected, "the file"
            else:
                wanted, source = first.setdefault(case.name, (got, cipher.driver))
            if got != wanted:
                mismatches.append(Mismatch(case.name, _difference(got, wanted, source)))
            elif case.expected:
                passed += 1
            else:
                answered += 1
        unsupported = len(cases) - len(supported)
        tallies.append(DriverTally(cipher.driver, passed, answered, unsupported, mismatches))
    return tallies, {name: answer for name, (answer, _) in first.items()}


def _difference(got: bytes, wanted: bytes, source: str) -> str:
    blocks = (slice(start, start + 16) for start in range(0, max(len(got), len(wanted)), 16))
    block = next(block for block in blocks if got[block] != wanted[block])
    return f"at byte {block.start} got {got[block].hex()}, but {source} has {wanted[block].hex()}"
