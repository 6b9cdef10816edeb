# SPDX-License-Identifier: GPL-2.0-only
"""How volumes are opened at boot: by crypttab, in Debian's syntax or systemd's, or by the
kernel's command line, which can say the same things."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from .. import files, system
from ..kernel.blocks import Block

PATH = Path("/etc/crypttab")
COMMAND_LINE = "the kernel's command line"
DISKS = Path("/dev/disk")
LIMIT = 16 * files.MIB
TAG = re.compile(r"(UUID|LABEL|PARTUUID|PARTLABEL)=(.*)", re.IGNORECASE | re.DOTALL)
# A parameter of systemd's and dracut's, the volume that it is for if not all, and its value.
RD_LUKS = re.compile(r"(?:rd\.)?luks\.(\w+)=(?:(?:luks-)?([0-9a-fA-F-]{32,36})(?:=|$))?(.*)")


class Entry(NamedTuple):
    place: str  # a file, or COMMAND_LINE
    name: str
    source: str  # a path, or UUID=... and the like
    key: str | None  # a path, PATH:DEVICE, or a keyscript's argument
    start: str  # all that is written before the options; empty if they are not its own
    words: Sequence[str]  # the options, as written

    @property
    def options(self) -> dict[str, str]:
        """An option with no value has ""."""
        pairs = (word.partition("=") for word in self.words)
        return {option: _unescape(value) for option, _, value in pairs}

    @property
    def uuid(self) -> str | None:
        kind, value = _tag(self.source.replace("/dev/disk/by-uuid/", "UUID=", 1))
        return value.lower() if kind == "uuid" else None

    def line(self, words: Sequence[str]) -> str:
        """What to write, to give it these options."""
        # An empty list would let the options for all volumes through.
        nothing = "luks" if self.start.endswith("=") else ""
        return (self.start + (",".join(words) or nothing)).rstrip(" :")


def read() -> list[Entry]:
    """crypttab's entries, and those for the initramfs alone, which Arch Linux keeps beside it."""
    return [*_read(PATH), *_read(PATH.with_suffix(".initramfs"))]


class Boot:
    """All that is said about any volume, read once."""

    def __init__(self) -> None:
        self._parameters = system.kernel_parameters()

    @cached_property
    def _entries(self) -> list[tuple[Entry, tuple[int, int] | None]]:
        entries = (*read(), *_cryptdevice(self._parameters))
        return [(entry, identity(device(entry.source))) for entry in entries]

    def entries_for(self, name: str, disk: Path, uuid: str | None) -> list[Entry]:
        """A volume may have been opened under another name than it has at boot."""
        here = identity(disk)
        found = [
            entry
            for entry, there in self._entries
            if entry.name == name or (uuid and entry.uuid == uuid) or (here and there == here)
        ]
        return [*found, *_rd_luks(self._parameters, uuid, listed=bool(found))]


def _read(path: Path) -> Iterator[Entry]:
    if os.access(path, os.R_OK):
        text = files.read(path, LIMIT, "a crypttab").decode("utf-8-sig", "surrogateescape")
        for line in re.split(r"[\r\n]", text):
            fields = re.findall(r"[^ \t]+", line)
            if len(fields) > 1 and not fields[0].startswith("#"):
                *written, options = [*fields, "none", "none"][:4]
                name, source, key = map(_unescape, written)
                path_of_key = None if key in ("none", "-") else key
                start = " ".join(written) + " "
                yield Entry(str(path), name, source, path_of_key, start, _words(options))


def _rd_luks(words: Sequence[str], uuid: str | None, listed: bool) -> Iterator[Entry]:
    own: dict[str, str] = {}
    for_all: dict[str, str] = {}
    others = False
    for kind, whose, value in (m.groups() for m in map(RD_LUKS.fullmatch, words) if m):
        if whose and whose.replace("-", "").lower() == (uuid or "").replace("-", ""):
            own[kind] = value
        elif whose:
            others |= kind in ("uuid", "name")
        elif kind == "options":
            for_all[kind] = value
        elif kind == "key":
            for_all[kind] = ":".join(value.split(":")[:2])  # dracut's may go on to name a volume
    # Where no volume is named, the initramfs opens those that it finds.
    if uuid and (own or (for_all and not others and not listed)):
        said = for_all | own
        name, start = said.get("name", f"luks-{uuid}"), f"rd.luks.options={uuid}="
        if listed and "options" not in own:
            start = ""  # systemd would take options of its own in place of all of crypttab's
        options = _words(said.get("options", ""))
        yield Entry(COMMAND_LINE, name, f"UUID={uuid}", said.get("key"), start, options)


def _cryptdevice(words: Sequence[str]) -> Iterator[Entry]:
    """mkinitcpio's cryptdevice=DEVICE:NAME:OPTIONS, and cryptkey=rootfs:PATH or DEVICE:FS:PATH."""
    said = dict(word.partition("=")[::2] for word in words)
    if found := re.fullmatch(r"((?:\\.|[^:\\])+):([^:]+):?(.*)", said.get("cryptdevice", "")):
        source, name, options = found.groups()
        holder, *rest = said.get("cryptkey", "").split(":")
        key = None
        if rest and not rest[0].isdecimal():
            key = rest[-1] if holder == "rootfs" else f"{rest[-1]}:{holder}"
        start = f"cryptdevice={source}:{name}:"
        yield Entry(COMMAND_LINE, name, source.replace("\\:", ":"), key, start, _words(options))


def _words(options: str) -> list[str]:
    return [word for word in re.findall(r"(?:\\.|[^,])+", options) if word not in ("none", "-")]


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
    found = re.fullmatch(r"(.*?):(/dev/.*|(?:PART)?(?:UUID|LABEL)=.*)", place, re.DOTALL)
    return (found[1], device(found[2])) if found else (place, None)


def identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and node of one device or file.  A loop device counts as its file."""
    with suppress(OSError, ValueError):
        found = path.stat()
        if not path.is_block_device():
            return found.st_dev, found.st_ino
        file = Block.numbered(found.st_rdev).attribute("loop/backing_file")
        return (identity(Path(file)) if file else None) or (found.st_rdev, 0)
    return None
