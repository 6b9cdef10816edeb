# SPDX-License-Identifier: GPL-2.0-only
"""The device mapper's ioctls (linux/dm-ioctl.h).

We send them ourselves, rather than run dmsetup, because the kernel looks for a volume's key in
the calling thread's keyring, and because no program can be started while the root is suspended.
"""

from __future__ import annotations

import ctypes
import errno
import os
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag

from ..libc import Call, syscall
from . import blocks, waiting

CONTROL = "/dev/mapper/control"
SECTOR = 512

# dm_ioctl: major version, data_size, data_start, target_count, flags, event_nr, dev, name, uuid
HEADER = struct.Struct("=I8xIII4xII4xQ128s129s7x")
# dm_target_spec: sector_start, length, next, target_type
SPEC = struct.Struct("=QQ4xI16s")
IOCTL = 0xC000FD00 | HEADER.size << 16
VERSION = 4

# For udev, in the upper half of event_nr: make no links, and let nothing scan the device.
UDEV_IGNORE = 0x4F << 16


class Command(IntEnum):
    CREATE = 3
    REMOVE = 4
    RESUME = 6
    LOAD = 9
    CLEAR = 10
    STATUS = 12


class Flag(IntFlag):
    READ_ONLY = 1 << 0
    SUSPENDED = 1 << 1
    TABLE = 1 << 4
    BUFFER_FULL = 1 << 8
    SKIP_LOCKFS = 1 << 10
    NO_FLUSH = 1 << 11
    INACTIVE = 1 << 12
    SECURE_DATA = 1 << 15
    DEFERRED = 1 << 17


@dataclass(frozen=True)
class Target:
    """One line of a table."""

    start: int  # in 512-byte sectors, as is the length
    length: int
    type: str
    parameters: str = field(default="", repr=False)  # may hold a key


@dataclass
class Device:
    name: str
    uuid: str
    number: int
    read_only: bool
    suspended: bool
    table: tuple[Target, ...]

    @property
    def node(self) -> str:
        return f"/dev/dm-{os.minor(self.number)}"

    @property
    def encrypts(self) -> bool:
        return any(target.type in ("crypt", "inlinecrypt") for target in self.table)


def names() -> list[str]:
    return sorted(filter(None, (block.attribute("dm/name") for block in blocks.every("dm-*"))))


def spelled(name: str) -> str:
    """As libdevmapper gives it to the kernel: without the bytes that udev does not allow."""
    return re.sub(rb"[^\w#+.:=@/-]", lambda c: b"\\x%02x" % c[0][0], os.fsencode(name)).decode()


def query(name: str, inactive: bool = False) -> Device | None:
    """A device with its live table, or the one that waits for a resume.  None if it has gone."""
    flags = Flag.TABLE | Flag.NO_FLUSH | (Flag.INACTIVE if inactive else 0)
    room = 1 << 14
    try:
        while True:
            reply = _send(Command.STATUS, name, flags, data=bytes(room))
            if not HEADER.unpack_from(reply)[4] & Flag.BUFFER_FULL:
                return decode(reply)
            room *= 4
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return None


def create(name: str, uuid: str) -> Device:
    return decode(_send(Command.CREATE, name, uuid=uuid))


def load(name: str, table: Sequence[Target], read_only: bool) -> None:
    """Build a table beside the live one.  This is when dm-crypt picks its driver."""
    flags = Flag.READ_ONLY if read_only else 0
    _send(Command.LOAD, name, flags, data=b"".join(map(encode, table)), count=len(table))


def clear(name: str) -> None:
    _send(Command.CLEAR, name)


def resume(name: str, udev: int = 0, seconds: float = 0) -> None:
    """Make the loaded table the live one.

    The kernel suspends, swaps and resumes within this one call, so no signal can leave the device
    suspended.  Requests in flight finish, and new ones wait; the file system need not be frozen.
    With no flags for udev, its rules keep those that the device was opened with.
    If requests are still in flight after `seconds`, nothing changes and InterruptedError is raised.
    """
    with waiting.alarm(seconds):
        _send(Command.RESUME, name, Flag.SKIP_LOCKFS, event=udev)


def remove_when_closed(name: str) -> None:
    _send(Command.REMOVE, name, Flag.DEFERRED, event=UDEV_IGNORE)


def encode(target: Target) -> bytes:
    text = os.fsencode(target.parameters)
    text += bytes(8 - len(text) % 8)
    return (
        SPEC.pack(target.start, target.length, SPEC.size + len(text), target.type.encode()) + text
    )


def decode(reply: bytes) -> Device:
    _, size, first, count, flags, _, number, name, uuid = HEADER.unpack_from(reply)
    table = []
    at = first
    for _ in range(count if size > first else 0):
        start, length, following, kind = SPEC.unpack_from(reply, at)
        table.append(Target(start, length, _text(kind), _text(reply, at + SPEC.size)))
        at = first + following  # in a request it counts from the current target instead
    read_only, suspended = bool(flags & Flag.READ_ONLY), bool(flags & Flag.SUSPENDED)
    return Device(_text(name), _text(uuid), number, read_only, suspended, tuple(table))


def addresses(header: bytes, device: Device) -> bool:
    """Whether a request is for that device, which it may give by name, UUID or number."""
    *_, number, name, uuid = HEADER.unpack(header)
    if given := _text(uuid + b"\0"):
        return given == device.uuid
    if given := _text(name + b"\0"):
        return given == device.name
    return int(number) == device.number


def _text(data: bytes, start: int = 0) -> str:
    return os.fsdecode(data[start : data.index(0, start)])


def _send(
    command: Command,
    name: str,
    flags: int = 0,
    *,
    uuid: str = "",
    event: int = 0,
    data: bytes = b"",
    count: int = 0,
) -> bytes:
    sizes = (HEADER.size + len(data), HEADER.size, count)
    identity = (0, os.fsencode(name), os.fsencode(uuid))
    header = HEADER.pack(VERSION, *sizes, flags | Flag.SECURE_DATA, event, *identity)
    message = ctypes.create_string_buffer(header + data)
    with open(CONTROL, "rb", buffering=0) as control:
        # Not fcntl.ioctl(): from Python 3.14 it starts a call again after a signal.
        try:
            syscall(Call.IOCTL, control.fileno(), IOCTL | command, ctypes.addressof(message))
        except OSError as error:
            raise OSError(error.errno, error.strerror) from None
    return message.raw
