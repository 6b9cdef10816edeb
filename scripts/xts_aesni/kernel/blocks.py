# SPDX-License-Identifier: GPL-2.0-only
"""Block devices and how they are stacked, from sysfs.  This needs no root, and causes no I/O."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import Error

DEVICES = Path("/sys/class/block")
NUMBERS = Path("/sys/dev/block")


def major_minor(number: int) -> str:
    return f"{os.major(number)}:{os.minor(number)}"


def size_of(path: Path) -> int:
    """In bytes."""
    if path.exists() and not (path.is_block_device() or path.is_file()):
        raise Error(f"{path} is neither a block device nor an image file")
    with path.open("rb", 0) as file:
        return file.seek(0, os.SEEK_END)


class Block(NamedTuple):
    name: str  # the kernel's: sda3, dm-0

    @classmethod
    def numbered(cls, number: int | str) -> Block:
        """From a dev_t, or from MAJOR:MINOR, which stays its name if there is no such device."""
        if isinstance(number, int):
            number = major_minor(number)
        return cls(os.path.basename(os.path.realpath(NUMBERS / number)))

    @classmethod
    def opened(cls, descriptor: int) -> Block:
        return cls.numbered(os.fstat(descriptor).st_rdev)

    def attribute(self, name: str) -> str:
        """Empty if it has none, or has gone."""
        with suppress(OSError):
            return os.fsdecode((DEVICES / self.name / name).read_bytes().removesuffix(b"\n"))
        return ""

    @property
    def node(self) -> str:
        return "/dev/" + self.name.replace("!", "/")

    @property
    def familiar_name(self) -> str:
        return self.attribute("dm/name") or self.node

    @property
    def sectors(self) -> int:
        return int(self.attribute("size") or 0)

    @property
    def missing(self) -> str:
        """What to say of a volume on it, if it has no sectors."""
        remedy = "close the volume, and open it again when the disk is back"
        return f"its disk, {self.name}, is missing: {remedy}"

    @property
    def instance(self) -> str:
        """Tells a mapping from a later one that has its number."""
        return " ".join(map(self.attribute, ("dm/name", "dm/uuid", "diskseq")))

    @property
    def lasting_name(self) -> str:
        """One that a reboot does not change, if it has any."""
        if number := self.attribute("partition"):
            return f"{self.beneath[0].lasting_name} part {number}"
        names = ("loop/backing_file", "dm/uuid", "md/uuid", "wwid", "device/wwid", "serial")
        return next(filter(None, map(self.attribute, (*names, "device/cid"))), self.familiar_name)

    @property
    def suspended(self) -> bool:
        return self.attribute("dm/suspended") == "1"

    @property
    def above(self) -> list[Block]:
        return self._linked("holders")

    @property
    def beneath(self) -> list[Block]:
        if self.attribute("partition"):
            return [Block((DEVICES / self.name).resolve().parent.name)]
        return self._linked("slaves")

    def all_beneath(self) -> Iterator[Block]:
        for block in self.beneath:
            yield block
            yield from block.all_beneath()

    def _linked(self, folder: str) -> list[Block]:
        with suppress(OSError):
            return sorted(map(Block, os.listdir(DEVICES / self.name / folder)))
        return []


def every(pattern: str) -> list[Block]:
    return [Block(path.name) for path in DEVICES.glob(pattern)]


def at(path: Path) -> list[Block]:
    """The device with that node, or the loop devices on that file."""
    if path.is_block_device():
        return [Block.numbered(path.stat().st_rdev)]
    image = os.path.realpath(path)
    return [loop for loop in every("loop*") if loop.attribute("loop/backing_file") == image]
