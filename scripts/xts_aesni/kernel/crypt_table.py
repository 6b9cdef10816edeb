# SPDX-License-Identifier: GPL-2.0-only
"""One line of a dm-crypt table, read and written."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from . import mapper, reader
from .blocks import Block

# Ciphers that leave the choice of driver to the kernel, and those that name one.
ANY_DRIVER = re.compile(r"^aes(:\d+)?-xts-|^capi:(.*[(,])?xts\(aes\)")
ONE_DRIVER = re.compile(r"^capi:.*(xts[-_(]+(ecb[-(])?aes|aes[-_]xts)")

# The options that change only how fast dm-crypt works.
NO_QUEUE = {"read": "no_read_workqueue", "write": "no_write_workqueue"}
SAME_CPU, SUBMIT, HIGH_PRIORITY = "same_cpu_crypt", "submit_from_crypt_cpus", "high_priority"
TUNABLE = (*NO_QUEUE.values(), SAME_CPU, SUBMIT, HIGH_PRIORITY)


def names_driver(cipher: str) -> bool:
    return bool(ONE_DRIVER.search(cipher)) and not ANY_DRIVER.search(cipher)


@dataclass(frozen=True)
class Segment:
    """A crypt or inlinecrypt target."""

    start: int  # in 512-byte sectors, as are the length and both offsets
    length: int
    cipher: str
    key: str = field(repr=False)  # in hexadecimal, or :BYTES:TYPE:DESCRIPTION in a keyring
    iv_offset: int
    device: str  # MAJOR:MINOR
    offset: int
    options: tuple[str, ...]
    inline: bool = False

    @classmethod
    def parse(cls, target: mapper.Target) -> Segment:
        cipher, key, *rest = target.parameters.split()
        inline = target.type == "inlinecrypt"
        if inline and ":" not in rest[1]:
            del rest[0]  # the type of its key
        iv_offset, device, offset, *counted = rest
        where = (int(iv_offset), device, int(offset))
        return cls(target.start, target.length, cipher, key, *where, tuple(counted[1:]), inline)

    def target(self) -> mapper.Target:
        options = (len(self.options), *self.options) if self.options else ()
        words = (self.cipher, self.key, self.iv_offset, self.device, self.offset, *options)
        return mapper.Target(self.start, self.length, "crypt", " ".join(map(str, words)))

    def option(self, name: str) -> str | None:
        values = (o.partition(":")[2] for o in self.options if o.startswith(f"{name}:"))
        return next(values, None)

    @property
    def aes_xts(self) -> bool:
        return bool(ANY_DRIVER.search(self.cipher) or ONE_DRIVER.search(self.cipher))

    @property
    def in_keyring(self) -> bool:
        return self.key.startswith(":")

    @property
    def key_bits(self) -> int:
        return 8 * (int(self.key.split(":")[1]) if self.in_keyring else len(self.key) // 2)

    @property
    def sector_size(self) -> int:
        return int(self.option("sector_size") or mapper.SECTOR)

    @property
    def flags(self) -> list[str]:
        return [option for option in self.options if not option.startswith("sector_size:")]

    @property
    def disk(self) -> Block:
        return Block.numbered(self.device)

    def places(self, count: int) -> list[tuple[int, int]]:
        """The offsets in the volume and the sizes, in bytes, of blocks spread over the segment."""
        start, length = self.start * mapper.SECTOR, self.length * mapper.SECTOR
        size = min(reader.BLOCK, length)
        return [(start + length // size * place // count * size, size) for place in range(count)]
