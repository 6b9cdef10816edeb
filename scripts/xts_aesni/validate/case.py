# SPDX-License-Identifier: GPL-2.0-only
"""A test case, and the checks on its fields, whichever format it came in."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..errors import Error
from ..kernel import afalg

MAX_BITS = 128 << 20  # IEEE 1619 and SP 800-38E allow 2^20 blocks
# Of lines or JSON values in a file.  Each takes time and memory, however short it is.
MAX_ITEMS = 250_000
NO_SPACES = str.maketrans("", "", string.whitespace + "\N{NO-BREAK SPACE}")

Answers = dict[str, bytes]  # by the case's name


class Case(NamedTuple):
    name: str  # unique in its file
    encrypt: bool
    bits: int
    unit_bits: int  # less than `bits` if there are several data units; the last may be short
    key: bytes
    tweak: bytes  # the first unit's
    given: bytes
    expected: bytes | None

    @property
    def unsupported(self) -> str | None:
        """Why the kernel cannot be asked, if it cannot."""
        if self.bits % 8 or self.unit_bits % 8:
            return "not whole bytes"
        if self.unit_bits > 8 * afalg.MAX_UNIT:
            return f"over {afalg.MAX_UNIT // 1024} KiB"
        if 0 < self.bits % self.unit_bits < 128:
            return "the last data unit is less than a block"
        return None

    def units(self) -> Iterator[tuple[bytes, bytes]]:
        """Each data unit's tweak and bytes."""
        size, first = self.unit_bits // 8, int.from_bytes(self.tweak, "little")
        for number, start in enumerate(range(0, len(self.given), size), first):
            yield afalg.tweak(number % (1 << 128)), self.given[start : start + size]


class VectorFile(NamedTuple):
    format: str
    cases: list[Case]
    response_suffix: str
    respond: Callable[[Answers], bytes] | None  # None: the file has its answers


class Field(NamedTuple):
    label: str  # for messages: "a.req, line 7: Key"
    text: str

    def error(self, problem: str) -> Error:
        return Error(f"{self.label} {problem}")

    def number(self) -> int:
        if not re.fullmatch("[0-9]{1,64}", self.text.strip()) or int(self.text) >> 128:
            raise self.error("must be a decimal number of at most 128 bits")
        return int(self.text)

    def unit_bits(self) -> int:
        bits = self.number()
        if not 128 <= bits <= MAX_BITS:
            raise self.error(f"is {bits} bits, but a data unit has from 128 bits to 2^20 blocks")
        return bits

    def hex(self, sizes: tuple[int, ...], reason: str) -> bytes:
        digits = self.text.translate(NO_SPACES)
        if stray := re.search("[^0-9a-fA-F]", digits):
            raise self.error(f"is not hexadecimal: it holds {stray[0]!r}")
        if len(digits) not in (2 * size for size in sizes):
            wanted = " or ".join(str(2 * size) for size in sizes)
            raise self.error(f"has {len(digits)} hex digits, but {reason} needs {wanted}")
        return bytes.fromhex(digits)

    def data(self, bits: int, length_field: str) -> bytes:
        return self.hex(((bits + 7) // 8,), f"{length_field} {bits}")

    def tweak(self) -> bytes:
        return self.hex((16,), "a tweak")
