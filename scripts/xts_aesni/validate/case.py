# SPDX-License-Identifier: GPL-2.0-only
"""A test case, and the checks on its fields, whichever format it came in."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ..errors import Error
from ..kernel import afalg

MAX_BITS = 128 << 20  # IEEE 1619 and SP 800-38E allow 2^20 blocks


class Case(NamedTuple):
    name: str  # unique in its file
    encrypt: bool
    bits: int
    key: bytes
    tweak: bytes
    given: bytes
    expected: bytes | None

    @property
    def unsupported(self) -> str | None:
        """Why the kernel cannot be asked, if it cannot."""
        if self.bits % 8:
            return "not whole bytes"
        if len(self.given) > afalg.MAX_UNIT:
            return f"over {afalg.MAX_UNIT // 1024} KiB"
        return None


class VectorFile(NamedTuple):
    format: str
    cases: list[Case]
    response_suffix: str
    # Makes the response from the answers to the cases, by name.  None: the file has its answers.
    respond: Callable[[Mapping[str, bytes]], bytes] | None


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
        digits = "".join(self.text.split())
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
