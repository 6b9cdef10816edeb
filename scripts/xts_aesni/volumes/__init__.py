# SPDX-License-Identifier: GPL-2.0-only
"""Which devices are dm-crypt volumes, and what their tables say."""

from __future__ import annotations

import os
import re
import stat
from dataclasses import dataclass, field

from .. import system
from ..errors import Error
from ..kernel import mapper
from ..kernel.mappings import TEMPORARY
from ..luks.header import REENCRYPTING

# Ciphers that leave the choice of driver to the kernel, and those that name one.
ANY_DRIVER = re.compile(r"^aes(:\d+)?-xts-|^capi:(.*[(,])?xts\(aes\)")
ONE_DRIVER = re.compile(r"^capi:.*(xts[-_(]+(ecb[-(])?aes|aes[-_]xts)")


@dataclass(frozen=True)
class Segment:
    """A crypt target."""

    start: int  # in 512-byte sectors, as are the length and both offsets
    length: int
    cipher: str
    key: str = field(repr=False)  # in hexadecimal, or :BYTES:TYPE:DESCRIPTION in a keyring
    iv_offset: int
    device: str  # MAJOR:MINOR
    offset: int
    options: tuple[str, ...]

    @classmethod
    def parse(cls, target: mapper.Target) -> Segment:
        cipher, key, iv_offset, device, offset, *rest = target.parameters.split()
        where = (int(iv_offset), device, int(offset))
        return cls(target.start, target.length, cipher, key, *where, tuple(rest[1:]))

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
    def pinned(self) -> bool:
        return self.aes_xts and not ANY_DRIVER.search(self.cipher)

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
    def backing_node(self) -> str:
        return "/dev/" + os.path.basename(os.path.realpath(f"/sys/dev/block/{self.device}"))


class Volume(mapper.Device):
    """A device with a crypt target.  BitLocker and reencryption have several."""

    @property
    def segments(self) -> list[Segment]:
        return [Segment.parse(target) for target in self.table if target.type == "crypt"]

    @property
    def main(self) -> Segment:
        """The segment that stands for the volume: its longest, of those with AES-XTS if any."""
        return max(self.segments, key=lambda segment: (segment.aes_xts, segment.length))

    @property
    def format(self) -> str | None:
        """LUKS1, LUKS2, PLAIN, TCRYPT, BITLK..., or None if cryptsetup did not open it."""
        return self.uuid.split("-")[1] if self.uuid.startswith("CRYPT-") else None

    @property
    def obstacle(self) -> str | None:
        """Why no copy of this table may be built on another driver, and what to do."""
        if not self.main.aes_xts:
            return f"its cipher, {self.main.cipher}, is not AES-XTS: leave it as it is"
        if self.suspended:
            # luksSuspend wipes the key, and the table then shows a key of zeros.
            return "it is suspended: resume it first"
        if any(segment.pinned for segment in self.segments):
            return f"its cipher, {self.main.cipher}, names one driver: reopen it with aes-xts"
        if (self.format == "LUKS2" and len(self.table) > 1) or (
            self.format == "SUBDEV" and self.name.endswith("-overlay")
        ):
            return REENCRYPTING
        return None


def read(name: str) -> Volume | None:
    device = mapper.query(name)
    if device and any(target.type == "crypt" for target in device.table):
        return Volume(**vars(device))
    return None


def every() -> list[Volume]:
    """The open volumes, by name."""
    system.require_root()
    found = map(read, mapper.names())
    return [volume for volume in found if volume and not volume.uuid.startswith(TEMPORARY)]


def find(wanted: str) -> Volume:
    """The volume with that name, that node, or that device beneath it."""
    volumes = every()
    matches = [volume for volume in volumes if volume.name == wanted.removeprefix("/dev/mapper/")]
    if not matches and os.path.exists(wanted) and stat.S_ISBLK(os.stat(wanted).st_mode):
        number = os.stat(wanted).st_rdev
        beneath = f"{os.major(number)}:{os.minor(number)}"
        matches = [volume for volume in volumes if volume.number == number]
        matches = matches or [volume for volume in volumes if volume.main.device == beneath]
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(volume.name for volume in matches or volumes)
    problem = "holds several volumes" if matches else "is not an open dm-crypt volume"
    remedy = f"name one of {names}" if names else "open it with cryptsetup first"
    raise Error(f"{wanted} {problem}: {remedy}")
