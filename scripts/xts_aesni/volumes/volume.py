# SPDX-License-Identifier: GPL-2.0-only
"""An open volume: its live table, and what that adds to our knowledge of its header and key."""

from __future__ import annotations

import errno
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path
from uuid import UUID

from ..errors import Error, Exit, explain
from ..kernel import mapper, reader
from ..kernel.blocks import Block
from ..kernel.crypt_table import TUNABLE, Segment, names_driver
from ..luks import sources
from ..luks.container import Container
from ..luks.header import REENCRYPTING, Header, NotLuks, Unreadable
from ..luks.unlock import Offer
from . import proof, rescue

KEY_IS_GONE = (errno.ENOKEY, errno.EKEYREVOKED, errno.EKEYEXPIRED, errno.EACCES)
BAD_SECTORS = "gives I/O errors"
OPAL = (
    "it uses its drive's own encryption (--hw-opal), so libcryptsetup gives out dm-crypt's key "
    "only when opening it: close and reopen it instead"
)


class HeaderState(str, Enum):
    FOUND = "found"
    NOT_LUKS = "not_luks"
    DETACHED = "detached"  # and we merely cannot find it
    LOST = "lost"  # gone, damaged or another volume's
    UNREADABLE = "unreadable"  # its disk is sick or missing, so we cannot tell


class Closed(Error):
    def __init__(self) -> None:
        super().__init__("it was closed meanwhile")


def format_of(uuid: str) -> str | None:
    """LUKS1, LUKS2, PLAIN, TCRYPT, BITLK..., or None if cryptsetup did not open it."""
    return uuid.split("-")[1] if uuid.startswith("CRYPT-") else None


@dataclass
class Volume(mapper.Device, Container):
    """A mapping with a crypt target.  BitLocker and reencryption have several."""

    offer: Offer = field(default_factory=Offer, compare=False, repr=False)
    may_ask = True  # or else unlock() raises attempt.MustAsk, and carries on from there next time
    _unlocked = False

    # Its table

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

    @property
    def forced_flags(self) -> list[str]:
        """Those that the kernel sets by itself.  A zoned disk needs its writes in order."""
        zoned = self.main.disk.attribute("queue/zoned") not in ("", "none")
        return ["no_write_workqueue"] if zoned else []

    def with_flags(self, flags: Sequence[str]) -> tuple[mapper.Target, ...]:
        """Its table, with just these of the TUNABLE flags.  Every other option stays."""
        wanted = [flag for flag in TUNABLE if flag in (*flags, *self.forced_flags)]

        def changed(segment: Segment) -> mapper.Target:
            fixed = [option for option in segment.options if option not in TUNABLE]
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
        if any(names_driver(segment.cipher) for segment in self.segments):
            return f"its cipher, {self.main.cipher}, names one driver: see `xts-aesni doctor`"
        if (self.format == "LUKS2" and len(self.table) > 1) or (
            self.format == "SUBDEV" and self.name.endswith("-overlay")
        ):
            return REENCRYPTING
        return None

    def refresh(self) -> bool:
        """Take the table as it is now.  False if the volume has been closed."""
        now = self._now()
        vars(self).update(vars(now) if now else {})
        return bool(now)

    def require_open(self) -> Volume:
        """Returns a copy, with the table as it is now."""
        if not (live := self._now()):
            raise Closed
        if (now := Volume(**vars(live))).locked:
            raise Error(str(now.obstacle), Exit.FINDING)
        return now

    def require_unchanged(self) -> None:
        if (now := self.require_open()).suspended:
            raise Error(str(now.obstacle), Exit.FINDING)
        if now != self:
            raise Error("another program changed it meanwhile: run this again")

    def _now(self) -> mapper.Device | None:
        now = mapper.query(self.name)
        same = now and (now.uuid, now.number) == (self.uuid, self.number) and now.encrypts
        return now if same else None

    # Its disk

    @cached_property
    def _beneath(self) -> tuple[Block, int]:
        """What cryptsetup opened, and where.  With --integrity, it is one mapping further down."""
        disk = self.main.disk
        if self.main.option("integrity") and (name := disk.attribute("dm/name")):
            tags = mapper.query(name)
            if tags and tags.table and tags.table[0].type == "integrity":
                number, offset = tags.table[0].parameters.split()[:2]
                return Block.numbered(number), int(offset)
        return disk, self.main.offset - self.main.start

    @property
    def disk(self) -> Block:
        return self._beneath[0]

    @cached_property
    def device(self) -> Path:  # type: ignore[override]
        if not self.disk.sectors:
            raise Error(self.disk.missing)
        return Path(self.disk.node)

    @property
    def data_offset(self) -> int:
        """In sectors, from the start of `device`."""
        return self._beneath[1]

    def require_disks(self) -> None:
        for segment in self.segments:
            if not segment.disk.sectors:
                raise Error(segment.disk.missing)
            if segment.disk.sectors < segment.offset + segment.length:
                lacking = (segment.offset + segment.length - segment.disk.sectors) * mapper.SECTOR
                raise Error(
                    f"the last {lacking:,} bytes are missing from its disk, "
                    f"{segment.disk.familiar_name}: find out what shrank that"
                )
        for disk in self.block.all_beneath():
            if disk.suspended:
                raise Error(
                    f"it is stalled, as {disk.familiar_name} beneath it is suspended or locked: "
                    "run this again when that has been resumed",
                    Exit.FINDING,
                )

    # Its header

    @cached_property
    def luks_uuid(self) -> str | None:
        found = re.match(r"CRYPT-LUKS\d-(?:OPAL-)?([0-9a-fA-F]{32})-", self.uuid)
        return str(UUID(found[1])) if found else None

    @property
    def header(self) -> Header:
        if found := self._lookup[1]:
            return found
        raise Error(self.warning or self._lookup[2])

    @property
    def header_state(self) -> HeaderState:
        return self._lookup[0]

    @property
    def warning(self) -> str | None:
        if self.header_state != HeaderState.LOST:
            return None
        detached = bool(self._listed_headers) or not self.data_offset
        detached |= BAD_SECTORS in self._lookup[2]
        way_out = rescue.way_out(self, bool(self._key_in_table), detached)
        return f"do not close it or reboot: {self._lookup[2]}. {way_out}"

    @cached_property
    def _lookup(self) -> tuple[HeaderState, Header | None, str]:
        """With what is wrong, if anything."""
        if not self.luks_uuid:
            return HeaderState.NOT_LUKS, None, "it is not a LUKS volume, and has no header"
        try:
            self.require_disks()
            return self._search()
        except (Error, OSError) as error:
            return HeaderState.UNREADABLE, None, explain(error)

    def _search(self) -> tuple[HeaderState, Header | None, str]:
        listed, faults = self._listed_headers, {}
        # Where it ought to be.  A name such as /dev/sdb may simply be another disk's today.
        homes = [place for place in listed if not re.fullmatch(r"/dev/[^/]+", place)]
        said_detached = listed or (self.offer.headers and not self.opened_by)
        if self.data_offset > 0 and not said_detached:
            homes = [str(self.device)]

        for place in (*self.offer.headers, *listed, str(self.device)):
            try:
                found = self._load(place)
                if not self._owns(found):
                    faults[place] = f"has been replaced by another, with the UUID {found.uuid}"
                    faults[place] += "" if self._key_in_table else ", unless you changed that"
                elif not found.reencrypting and found.erased:
                    return HeaderState.LOST, found, f"its key slots in {place} have been erased"
                else:
                    return HeaderState.FOUND, found, ""
            except NotLuks:
                faults[place] = "is gone or damaged"
            except (FileNotFoundError, sources.Absent):
                pass
            except Unreadable:
                # With the data unreadable too, it is the whole disk, which may come back.
                data, start = reader.Reader(self.device), self.data_offset * mapper.SECTOR
                if place not in homes or not data.read(start, reader.BLOCK):
                    raise
                faults[place] = BAD_SECTORS

        given = ", ".join([*self.offer.headers, *listed])
        if home := next((place for place in homes if place in faults), None):
            hint = "" if self.opened_by else " (if it is detached, give --header, or use crypttab)"
            return HeaderState.LOST, None, f"its LUKS header in {home} {faults[home]}{hint}"
        where = f"neither in {given} nor" if given else "not"
        remedy = "name the right one with --header"
        return HeaderState.DETACHED, None, f"its LUKS header is {where} on its device: {remedy}"

    def _owns(self, found: Header) -> bool:
        """A UUID can be changed, and outlives a change of key.  The table's key tells more."""
        one_key = len(self.table) == 1 and not found.reencrypting and "-OPAL-" not in self.uuid
        key = self._key_in_table if one_key else None
        return found.has_key(key) if key else found.uuid == self.luks_uuid

    # Its key

    @property
    def _key_in_table(self) -> bytes | None:
        with suppress(ValueError):  # it is in a keyring, or wiped
            return None if self.locked else bytes.fromhex(self.main.key)
        return None

    def unlock(self) -> None:
        """Let this thread load the volume's table, until keyring.clear().

        A table holds either the key itself or the name of a key in a keyring.  cryptsetup drops
        such a key once the volume is open.  The library puts it back without our seeing it.
        """
        if self._unlocked or not any(segment.in_keyring for segment in self.segments):
            return
        if self.luks_uuid:
            self._require_one_key()
            self._attempt.run(self.may_ask)
            self.require_unchanged()  # a prompt may have taken any time
        try:
            if not proof.decrypts_alike(self, self.table):
                raise Error(proof.WRONG_KEY)
        except OSError as error:
            if error.errno not in KEY_IS_GONE:
                raise
            raise Error(
                f"its key, {self.main.key.split(':', 2)[-1]}, is in no keyring within reach: "
                "add it again, or close and reopen the volume",
                Exit.FINDING,
            ) from error
        self._unlocked = True

    def key(self) -> bytes:
        if key := self._key_in_table:
            return key
        if not self._lookup[1] or self.warning:
            for key in sources.volume_keys(self.offer.volume_keys, self.opened_by):
                if self.has_key(key):
                    return key
            raise Error(self.warning or self._lookup[2])
        self._require_one_key()
        key = super().key()
        # A suspended volume cannot be read, so its header has the last word.
        if not (self.suspended or self.has_key(key)):
            raise Error(proof.WRONG_KEY)
        return key

    def has_key(self, key: bytes) -> bool:
        if own := self._key_in_table:
            return key == own
        if self.suspended or 8 * len(key) != self.main.key_bits:
            return False
        return proof.decrypts_alike(self, [replace(self.main, key=key.hex()).target()])

    def _require_one_key(self) -> None:
        if self.uuid.startswith("CRYPT-LUKS2-OPAL-") or self.header.opal:
            raise Error(OPAL, Exit.FINDING)
        if self.header.reencrypting:
            raise Error(REENCRYPTING, Exit.FINDING)
