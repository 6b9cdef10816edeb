# SPDX-License-Identifier: GPL-2.0-only
"""A LUKS volume's key and scope, from cryptsetup, if a key backup can describe the volume."""

import json
import os
import re
import stat
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from .. import system
from ..errors import Error
from .document import TRANSFORMS, Scope

CIPHER = "aes-xts-plain64"
SECTOR = 512

# With its locks, cryptsetup rewrites a damaged copy of a LUKS2 header even when asked only to read.
NO_REPAIR = "--disable-locks"
DUMP = ("luksDump", NO_REPAIR)


class Volume(NamedTuple):
    version: int
    uuid: str
    offset: int  # in sectors
    key_bits: int
    scope: Scope


class Segment(NamedTuple):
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


def header_uuid(device: Path) -> str | None:
    """None if the device has no LUKS header that cryptsetup can read."""
    result = system.run("cryptsetup", "luksUUID", NO_REPAIR, "--", str(device), check=False)
    return None if result.returncode else result.stdout.strip().lower()


def may_be_header_alone(device: Path, volume: Volume) -> bool:
    """Nothing in a header says that it is detached, but ciphertext is never a sector of zeros."""
    if not device.is_file():
        return False
    with device.open("rb") as file:
        ends = (volume.offset, volume.offset + volume.scope.units - 1)
        return not any(any(os.pread(file.fileno(), SECTOR, end * SECTOR)) for end in ends)


def inspect(device: Path, header: Path | None) -> Volume:
    device_size = size_of(device)
    if header:
        size_of(header)
    source = str(header or device)
    result = system.run("cryptsetup", *DUMP, "--", source, check=False)
    if result.returncode:
        hint = "" if header else " If its header is detached, give --header."
        raise Error(f"cannot read a LUKS header: {system.complaint(result)}{hint}")

    dump = result.stdout
    uuid = _value(dump, "UUID")
    if header and (own := header_uuid(device)) and own != uuid.lower():
        raise Error(
            f"{device} is LUKS volume {own}, but {header} is the header of {uuid}: "
            "check both names, or leave out --header"
        )

    version = int(_value(dump, "Version"))
    try:
        if version == 1:
            cipher = f"{_value(dump, 'Cipher name')}-{_value(dump, 'Cipher mode')}"
            offset = int(_value(dump, "Payload offset")) * SECTOR
            segment = Segment(cipher, int(_value(dump, "MK bits")), offset)
        else:
            metadata = system.run("cryptsetup", *DUMP, "--dump-json-metadata", "--", source)
            segment = _only_segment(json.loads(metadata.stdout))
        if segment.cipher != CIPHER:
            raise Unfit(f"its cipher is {segment.cipher}, not {CIPHER}")
        if segment.key_bits not in TRANSFORMS.values():
            raise Unfit(f"its key has {segment.key_bits} bits, not 256 or 512")
    except Unfit as reason:
        raise Error(
            f"{device} does not fit an IEEE 1619 key backup: {reason}; "
            "use `cryptsetup luksHeaderBackup` instead"
        ) from None

    room = device_size - segment.offset
    detached = not segment.offset and device.samefile(source)
    if detached or room < (segment.size or SECTOR):
        raise Error(
            f"{device} is a header without its data, or is cut short: "
            "name the data's device, and give a detached header with --header"
        )
    scope = Scope(segment.first_tweak, 8 * SECTOR, (segment.size or room) // SECTOR)
    return Volume(version, uuid, segment.offset // SECTOR, segment.key_bits, scope)


def volume_key(header: Path, key_file: str | None, bits: int) -> bytes:
    """Has cryptsetup ask for the passphrase itself.  The key comes back through a pipe."""
    command = [system.find("cryptsetup"), *DUMP, "--dump-volume-key", "--batch-mode"]
    if key_file is not None:
        command += ["--key-file", key_file]
    result = subprocess.run(
        [*command, "--", header],
        capture_output=True,
        close_fds=False,  # for --key-file <(...)
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "LC_ALL": "C"},
        check=False,
    )
    if result.returncode:
        raise Error(f"cannot unlock {header}: {system.complaint(result)}")
    digits = "".join(result.stdout.rpartition("MK dump:")[2].split())
    if not re.fullmatch(f"[0-9a-f]{{{bits // 4}}}", digits):
        raise Error(f"cryptsetup did not print the {bits}-bit key of {header}")
    return bytes.fromhex(digits)


def _value(dump: str, name: str) -> str:
    if found := re.search(rf"^{name}:[ \t]*(\S+)", dump, re.MULTILINE):
        return found[1]
    raise Error(f"`cryptsetup luksDump` printed no {name}: is the header damaged?")


def _only_segment(metadata: dict[str, Any]) -> Segment:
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
    return Segment(
        cipher=segment["encryption"],
        key_bits=8 * slots[0]["key_size"],
        offset=int(segment["offset"]),
        size=None if segment["size"] == "dynamic" else int(segment["size"]),
        first_tweak=int(segment["iv_tweak"]),
    )
