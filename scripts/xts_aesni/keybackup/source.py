# SPDX-License-Identifier: GPL-2.0-only
"""A LUKS volume's scope, if a key backup can describe the volume."""

from __future__ import annotations

import os
import shlex
import stat
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Error
from ..kernel.mapper import SECTOR
from ..luks.header import Header
from .document import TRANSFORMS, Scope

CIPHER = "aes-xts-plain64"


class Source(NamedTuple):
    version: int
    uuid: str
    offset: int  # in sectors
    key_bits: int
    scope: Scope


class Layout(NamedTuple):
    cipher: str
    key_bits: int
    offset: int  # in bytes
    size: int | None = None  # None: to the end of the device
    first_tweak: int = 0


class Unfit(Exception):
    """Why the format cannot describe a volume."""


def size_of(device: Path) -> int:
    mode = device.stat().st_mode
    if not (stat.S_ISBLK(mode) or stat.S_ISREG(mode)):
        raise Error(f"{device} is neither a block device nor an image file")
    with device.open("rb") as file:
        return file.seek(0, os.SEEK_END)


def may_be_header_alone(device: Path, volume: Source) -> bool:
    """Nothing in a header says that it is detached, but ciphertext is never a sector of zeros."""
    if not device.is_file():
        return False
    with device.open("rb") as file:
        ends = (volume.offset, volume.offset + volume.scope.units - 1)
        return not any(any(os.pread(file.fileno(), SECTOR, end * SECTOR)) for end in ends)


def inspect(device: Path, header: Header, output: Path) -> Source:
    """`output` is where the backup was to go."""
    try:
        if header.version == 1:
            segment = Layout(header.cipher, 8 * header.key_bytes, header.offset * SECTOR)
        else:
            segment = _only_segment(header.metadata)
        if segment.cipher != CIPHER:
            raise Unfit(f"its cipher is {segment.cipher}, not {CIPHER}")
        if segment.key_bits not in TRANSFORMS.values():
            raise Unfit(f"its key has {segment.key_bits} bits, not 256 or 512")
    except Unfit as reason:
        raise Error(
            f"{device} does not fit an IEEE 1619 key backup: {reason}; "
            f"back up its header instead, with `{_header_backup(header, output)}`"
        ) from None

    room = size_of(device) - segment.offset
    detached = not segment.offset and device.samefile(header.path)
    if detached or room < (segment.size or SECTOR):
        raise Error(
            f"{device} is a header without its data, or is cut short: "
            "name the data's device, and give a detached header with --header"
        )
    scope = Scope(segment.first_tweak, 8 * SECTOR, (segment.size or room) // SECTOR)
    return Source(header.version, header.uuid, segment.offset // SECTOR, segment.key_bits, scope)


def _header_backup(header: Header, output: Path) -> str:
    target = output.absolute().with_name(f"{output.stem}.luks-header")
    sudo = ["sudo"] if "SUDO_USER" in os.environ else []
    words = ["luksHeaderBackup", str(header.path.absolute()), "--header-backup-file", str(target)]
    return shlex.join([*sudo, "cryptsetup", *words])


def _only_segment(metadata: dict[str, Any]) -> Layout:
    requirements = metadata["config"].get("requirements", {}).get("mandatory", [])
    if any("reencrypt" in requirement for requirement in requirements):
        raise Unfit("its reencryption is unfinished, so no one key covers it")
    if len(metadata["segments"]) != 1:
        raise Unfit(f"it has {len(metadata['segments'])} segments, not one")
    ((number, segment),) = metadata["segments"].items()
    if segment["type"] != "crypt":
        raise Unfit(f"its segment is of type {segment['type']}, which is not dm-crypt alone")
    if "integrity" in segment:
        raise Unfit("it has integrity tags among its data")
    if requirements:
        raise Unfit(f"it requires {', '.join(requirements)}")
    if (size := segment["sector_size"]) != SECTOR:
        raise Unfit(
            f"its {size}-byte sectors have the tweaks 0, {size // SECTOR}, "
            f"{2 * size // SECTOR}, ..., and the format's are consecutive"
        )

    # A keyslot may also hold a key that has nothing to do with the data.
    slots = [
        metadata["keyslots"][slot]
        for digest in metadata["digests"].values()
        if number in digest["segments"]
        for slot in digest["keyslots"]
    ]
    if not slots:
        raise Error("no keyslot holds this volume's key any more, so there is none to export")
    return Layout(
        cipher=segment["encryption"],
        key_bits=8 * slots[0]["key_size"],
        offset=int(segment["offset"]),
        size=None if segment["size"] == "dynamic" else int(segment["size"]),
        first_tweak=int(segment["iv_tweak"]),
    )
