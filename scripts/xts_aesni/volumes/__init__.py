# SPDX-License-Identifier: GPL-2.0-only
"""Which devices are dm-crypt volumes, and what their tables say."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import replace

from .. import system
from ..kernel import blocks, mapper
from ..kernel.blocks import Block
from ..kernel.crypt_table import Segment
from ..kernel.mappings import TEMPORARY
from ..luks.header import REENCRYPTING

# The options that change how dm-crypt works, and never what it reads or writes.
CHANGEABLE = (
    "allow_discards",
    "same_cpu_crypt",
    "high_priority",
    "submit_from_crypt_cpus",
    "no_read_workqueue",
    "no_write_workqueue",
)


class Volume(mapper.Device):
    """A device with a crypt target.  BitLocker and reencryption have several."""

    @property
    def segments(self) -> list[Segment]:
        crypt = [target for target in self.table if target.type == "crypt"]
        inline = [target for target in self.table if target.type == "inlinecrypt"]
        return list(map(Segment.parse, crypt or inline))

    @property
    def block(self) -> Block:
        return Block(self.node.removeprefix("/dev/"))

    @property
    def main(self) -> Segment:
        """The segment that stands for the volume: its longest, of those with AES-XTS if any."""
        return max(self.segments, key=lambda segment: (segment.aes_xts, segment.length))

    @property
    def format(self) -> str | None:
        return format_of(self.uuid)

    @property
    def eligible(self) -> bool:
        """Whether dm-crypt runs it on an xts(aes) driver, which could be ours."""
        return self.main.aes_xts and not self.main.inline

    @property
    def locked(self) -> bool:
        """luksSuspend wipes the key, and the table then shows a key of zeros."""
        return self.suspended and not self.main.key.strip("0")

    def with_flags(self, flags: Sequence[str]) -> tuple[mapper.Target, ...]:
        """Its table, with just these of the CHANGEABLE flags.  Every other option stays."""
        if others := set(flags) - {*CHANGEABLE, *self.main.flags}:
            raise ValueError(f"cannot give an open volume {', '.join(others)}")

        def changed(segment: Segment) -> mapper.Target:
            wanted = [flag for flag in CHANGEABLE if flag in flags]
            fixed = [option for option in segment.options if option not in CHANGEABLE]
            return replace(segment, options=(*wanted, *fixed)).target()

        return tuple(changed(Segment.parse(t)) if t.type == "crypt" else t for t in self.table)

    @property
    def obstacle(self) -> str | None:
        """Why no copy of this table may be built on another driver, and what to do."""
        if not self.main.aes_xts:
            return f"its cipher, {self.main.cipher}, is not AES-XTS: leave it as it is"
        if self.main.inline:
            return "it is dm-inlinecrypt, whose driver cannot be chosen: leave it as it is"
        if self.locked:
            unlock = f"sudo cryptsetup luksResume {shlex.quote(self.name)}"
            return f"it is suspended and locked: run `{unlock}` first"
        if self.suspended:
            return "it is suspended: run this again when whatever did that has resumed it"
        if any(segment.pinned for segment in self.segments):
            return f"its cipher, {self.main.cipher}, names one driver: see `xts-aesni doctor`"
        if (self.format == "LUKS2" and len(self.table) > 1) or (
            self.format == "SUBDEV" and self.name.endswith("-overlay")
        ):
            return REENCRYPTING
        return None


def read(name: str) -> Volume | None:
    device = mapper.query(name)
    if device and any(target.type in ("crypt", "inlinecrypt") for target in device.table):
        return Volume(**vars(device))
    return None


def every() -> list[Volume]:
    """The open volumes, by name."""
    system.require_root()
    found = map(read, mapper.names())
    return [volume for volume in found if volume and not volume.uuid.startswith(TEMPORARY)]


def format_of(uuid: str) -> str | None:
    """LUKS1, LUKS2, PLAIN, TCRYPT, BITLK..., or None if cryptsetup did not open it."""
    return uuid.split("-")[1] if uuid.startswith("CRYPT-") else None


def opened_by_cryptsetup() -> list[Block]:
    """The volumes that anybody can recognise, by name."""
    not_volumes = (None, "TEMP", "VERITY", "INTEGRITY", "SUBDEV")
    uuids = {block: block.attribute("dm/uuid") for block in blocks.every("dm-*")}
    found = [block for block, uuid in uuids.items() if format_of(uuid) not in not_volumes]
    return sorted(found, key=lambda block: block.familiar_name)
