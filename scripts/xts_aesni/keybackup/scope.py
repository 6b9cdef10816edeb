# SPDX-License-Identifier: GPL-2.0-only
"""Which data a key covers, and the tweak of each unit of it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from typing import NamedTuple

from ..kernel import crypt_table
from ..kernel.mapper import SECTOR
from . import aes

KEY_BITS = (256, 384, 512)
UNIT_BITS = (4096, 8192, 16384, 32768)  # dm-crypt's sector sizes

# dm-crypt's ways to make a tweak of a number.  essiv:HASH encrypts that of plain64.
TWEAKS: dict[str, Callable[[int], bytes]] = {
    "plain64": lambda number: number.to_bytes(16, "little"),
    "plain": lambda number: (number % 2**32).to_bytes(16, "little"),
    "plain64be": lambda number: number.to_bytes(16, "big"),
    "benbi": lambda number: (32 * number + 1).to_bytes(16, "big"),
    "null": lambda _: bytes(16),
}
ESSIV = {"essiv:md5": "md5", "essiv:sha256": "sha256", "essiv:sha3-256": "sha3_256"}


class Scope(NamedTuple):
    start: int  # the first data unit's number
    unit_bits: int
    units: int
    step: int = 1  # from one unit's number to the next.  LUKS counts 512-byte sectors
    iv: str = "plain64"

    @property
    def sectors_per_unit(self) -> int:
        return self.unit_bits // (8 * SECTOR)

    @property
    def sectors(self) -> int:
        return self.units * self.sectors_per_unit

    @property
    def cipher(self) -> str:
        return f"aes-xts-{self.iv}"

    def tweak(self, key: bytes, unit: int) -> bytes:
        plain = TWEAKS.get(self.iv, TWEAKS["plain64"])(self.start + unit * self.step)
        if self.iv not in ESSIV:
            return plain
        return aes.crypt(hashlib.new(ESSIV[self.iv], key).digest(), plain)


class Origin(NamedTuple):
    """What a header says of its volume, beyond the key and the scope."""

    version: int
    uuid: str
    offset: int  # in 512-byte sectors


def iv_of(cipher: str) -> str | None:
    """A key of TWEAKS or ESSIV, for any of dm-crypt's spellings of AES-XTS with one key."""
    parts = re.fullmatch(r"(aes(?::1)?-xts|capi:[^,:]*)-(\w+)(:.*)?", cipher)
    if not parts or not (crypt_table.ANY_DRIVER.search(cipher) or crypt_table.names_driver(cipher)):
        return None
    iv = f"essiv{parts[3]}" if parts[2] == "essiv" else parts[2]  # the rest ignore their option
    return iv if iv in TWEAKS or iv in ESSIV else None
