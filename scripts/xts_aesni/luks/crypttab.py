# SPDX-License-Identifier: GPL-2.0-only
"""/etc/crypttab, in both Debian's syntax and systemd's."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from .. import files

PATH = Path("/etc/crypttab")
DISKS = Path("/dev/disk")
LIMIT = 16 * files.MIB
TAG = re.compile(r"(UUID|LABEL|PARTUUID|PARTLABEL)=(.*)", re.IGNORECASE | re.DOTALL)


class Entry(NamedTuple):
    name: str
    source: str  # a path, or UUID=... and the like
    key: str | None  # a path, PATH:DEVICE, or a keyscript's argument
    options: dict[str, str]  # an option with no value has ""
    line: str  # as it stands

    @property
    def uuid(self) -> str | None:
        kind, value = _tag(self.source.replace("/dev/disk/by-uuid/", "UUID=", 1))
        return value.lower() if kind == "uuid" else None


def read() -> list[Entry]:
    """Empty if there is no such file, or it is not ours to read."""
    if not os.access(PATH, os.R_OK):
        return []
    text = files.read(PATH, LIMIT, "a crypttab").decode("utf-8-sig", "surrogateescape")
    lines = (line.strip(" \t") for line in re.split(r"[\r\n]", text))
    return [_parse(line) for line in lines if re.match(r"[^#][^ \t]*[ \t]", line)]


def _parse(line: str) -> Entry:
    name, source, key, options = [*re.split(r"[ \t]+", line), "none", "none"][:4]
    pairs = (word.partition("=") for word in re.findall(r"(?:\\.|[^,])+", options))
    return Entry(
        _unescape(name),
        _unescape(source),
        None if key in ("none", "-") else _unescape(key),
        {option: _unescape(value) for option, _, value in pairs if option not in ("none", "-")},
        line,
    )


def _unescape(text: str) -> str:
    """Debian writes a byte in octal, as in \\040 or \\0040.  systemd writes a comma as \\, ."""

    def byte(escape: re.Match[bytes]) -> bytes:
        return escape[2] or bytes([int(escape[1], 8) & 0xFF])

    return os.fsdecode(re.sub(rb"\\(0?[0-7]{1,3})|\\([\\,])", byte, os.fsencode(text)))


def _tag(source: str) -> tuple[str | None, str]:
    found = TAG.fullmatch(source)
    return (found[1].lower(), found[2].strip("\"'")) if found else (None, source)


def device(source: str) -> Path:
    """Where udev puts a device that is named as in the second field."""
    kind, value = _tag(source)
    if not kind:
        return Path(source)
    spelt = re.sub(r"[^\w#+.:=@\x80-\U0010ffff-]", lambda c: f"\\x{ord(c[0]):02x}", value)
    return DISKS / f"by-{kind}" / spelt


def split(place: str) -> tuple[str, Path | None]:
    """systemd's PATH:DEVICE names a file in another device's file system."""
    found = re.fullmatch(r"(.*?):(/dev/.*|(?:PART)?(?:UUID|LABEL)=.*)", place)
    return (found[1], device(found[2])) if found else (place, None)
