# SPDX-License-Identifier: GPL-2.0-only
"""The one way to read a LUKS header.  Reading never writes, not even to repair a damaged copy."""

from __future__ import annotations

import ctypes
import errno
import functools
import hashlib
import json
import mmap
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Error
from ..kernel import waiting
from ..kernel.blocks import major_minor
from . import library

ANY = -1  # key slot or token
REENCRYPTING = "it is being reencrypted: let `cryptsetup reencrypt` finish first"

CRYPT_ACTIVATE_KEYRING_KEY = 1 << 11
CRYPT_FLAGS_REQUIREMENTS = 1
CRYPT_REQUIREMENT_REENCRYPT = 0b11  # OFFLINE and ONLINE
CRYPT_SLOT_HOLDS_VOLUME_KEY = (2, 3)  # ACTIVE and ACTIVE_LAST; an unbound slot holds another key
LOCKS = Path("/run/cryptsetup")

BINARY_BYTES = 4096  # of a LUKS2 header, before its JSON
SIZE, CHECKSUM = slice(8, 16), slice(448, 512)  # of the two together
BOTH_COPIES = 32 << 10  # at their smallest
STRIPES = 4000  # a key slot is so many times as long as the key
PAGE = 4096


class NotLuks(Error):
    """It can be read, and holds no LUKS header."""


class Unreadable(Error):
    def __init__(self, path: Path) -> None:
        super().__init__(f"I/O error in the LUKS header on {path}: see `dmesg`, and check the disk")


class Slot(NamedTuple):
    number: int
    priority: int  # 0: used only when asked for by number
    memory: int  # bytes that trying a passphrase takes


class _Pbkdf(ctypes.Structure):
    _fields_ = [
        *((name, c_char_p) for name in ("type", "hash")),
        *((name, c_uint32) for name in ("ms", "iterations", "memory_kb", "threads", "flags")),
    ]


class Header:
    """Each try_ method returns a negative errno if it fails.

    If it succeeds, the volume key goes to `key`, if that has been set to a buffer.  Otherwise it
    goes from the library straight to this thread's keyring.  Neither opens the volume.
    """

    def __init__(self, handle: c_void_p, path: Path) -> None:
        self.handle = handle
        self.path = path
        self.key: ctypes.Array[ctypes.c_char] | None = None
        self.version = 1 if self._text("crypt_get_type") == "LUKS1" else 2
        self.uuid = self._text("crypt_get_uuid").lower()
        self.cipher = f"{self._text('crypt_get_cipher')}-{self._text('crypt_get_cipher_mode')}"
        self.key_bytes = self.call("crypt_get_volume_key_size")
        self.offset = self.call("crypt_get_data_offset")  # in 512-byte sectors

    def call(self, function: str, *args: object) -> int:
        return library.call(function, self.handle, *args)

    def _text(self, function: str) -> str:
        return os.fsdecode(getattr(library.load(), function)(self.handle) or b"")

    @functools.cached_property
    def metadata(self) -> dict[str, Any]:
        """LUKS2's JSON.  Empty for LUKS1."""
        if self.version == 1:
            return {}
        if not library.has("crypt_dump_json"):  # before 2.4
            return dict(json.loads(_stored_json(self.path)))
        text = c_char_p()
        if (status := self.call("crypt_dump_json", byref(text), 0)) < 0:
            raise Error(f"cannot read the header in {self.path}: {library.complaint(status)}")
        return dict(json.loads(os.fsdecode(text.value or b"")))

    @property
    def reencrypting(self) -> bool:
        flags = c_uint32()
        if self.version == 2:
            self.call("crypt_persistent_flags_get", CRYPT_FLAGS_REQUIREMENTS, byref(flags))
        return bool(flags.value & CRYPT_REQUIREMENT_REENCRYPT)

    @property
    def opal(self) -> bool:
        segments = self.metadata.get("segments", {}).values()
        return any(segment["type"].startswith("hw-opal") for segment in segments)

    @property
    def erased(self) -> bool:
        """Whether no key slot is left.  They have no checksum, but never hold a run of zeros.

        Raises Unreadable if those that may be left cannot be read.
        """
        unreadable = None
        for slot in self.slots():
            start, room = c_uint64(), c_uint64()
            self.call("crypt_keyslot_area", slot.number, byref(start), byref(room))
            # Its first and last pages may be padding.
            pages = max(1, min(room.value, STRIPES * self.key_bytes) // PAGE - 1)
            try:
                data = _read(self.path, start.value + -start.value % PAGE, pages * PAGE)
            except Unreadable as error:
                unreadable = error
                continue
            if bytes(512) not in data:
                return False
        if unreadable:
            raise unreadable
        return True

    def slots(self) -> list[Slot]:
        """Those that hold the volume's key, in the order that cryptsetup tries them."""
        found = []
        for number in range(library.call("crypt_keyslot_max", b"LUKS%d" % self.version)):
            if self.call("crypt_keyslot_status", number) in CRYPT_SLOT_HOLDS_VOLUME_KEY:
                cost = _Pbkdf()
                self.call("crypt_keyslot_get_pbkdf", number, byref(cost))
                priority = self.call("crypt_keyslot_get_priority", number)
                found.append(Slot(number, priority, cost.memory_kb << 10))
        return sorted(found, key=lambda slot: -slot.priority)

    def tokens(self) -> dict[int, dict[str, Any]]:
        tokens = self.metadata.get("tokens", {})
        return {int(number): tokens[number] for number in sorted(tokens, key=int)}

    def has_key(self, key: bytes) -> bool:
        return self.call("crypt_volume_key_verify", *_sized(key)) >= 0

    def try_passphrase(self, passphrase: bytes, slot: int) -> int:
        if self.key is not None:
            return self.call("crypt_volume_key_get", slot, *self._room(), *_sized(passphrase))
        return self._activate("passphrase", slot, *_sized(passphrase))

    def try_volume_key(self, key: bytes) -> int:
        status = self.call("crypt_volume_key_verify", *_sized(key))
        if status < 0:
            return status
        if self.key is not None:
            self.key.raw = key
            return status
        return self._activate("volume_key", *_sized(key))

    def try_token(self, token: int, pin: bytes | None = None) -> int:
        if self.key is None:
            if pin is None:
                return self._activate("token", token, None)
            function = "crypt_activate_by_token_pin"
            rest = (*_sized(pin), None, CRYPT_ACTIVATE_KEYRING_KEY)
            return self.call(function, None, None, token, *rest)

        if not library.has("crypt_keyslot_context_init_by_token"):  # before 2.6
            return -errno.ENOTSUP
        context = c_void_p()
        request = (token, None, *_sized(pin), None, byref(context))
        if (status := self.call("crypt_keyslot_context_init_by_token", *request)) < 0:
            return status
        try:
            return self.call("crypt_volume_key_get_by_keyslot_context", ANY, *self._room(), context)
        finally:
            library.load().crypt_keyslot_context_free(context)

    def _activate(self, means: str, *args: object) -> int:
        return self.call(f"crypt_activate_by_{means}", None, *args, CRYPT_ACTIVATE_KEYRING_KEY)

    def _room(self) -> tuple[object, object]:
        return self.key, byref(c_size_t(self.key_bytes))


def _sized(data: bytes | None) -> tuple[bytes | None, c_size_t]:
    return data, c_size_t(len(data or b""))


@contextmanager
def load(path: Path, writable: bool = False) -> Iterator[Header]:
    """The header on a device or in a file.  While it is `writable`, cryptsetup waits for us."""
    with ExitStack() as stack:
        if writable:
            stack.enter_context(locked(path))
        handle = c_void_p()
        status = library.call("crypt_init", byref(handle), os.fsencode(path))
        if status == 0:
            stack.callback(library.load().crypt_free, handle)
            status = library.call("crypt_load", handle, None, None)
        if status < 0:
            cause = library.complaint(status)
            _read(path, 0, BOTH_COPIES)  # the library says the same of a failing disk
            detail = "" if cause == os.strerror(errno.EINVAL) else f" ({cause})"
            raise NotLuks(f"{path} has no LUKS header{detail}")
        yield Header(handle, path)


def uuid_on(path: Path) -> str | None:
    """None if there is no LUKS header."""
    with suppress(NotLuks), load(path) as header:
        return header.uuid
    return None


def _read(path: Path, offset: int, size: int) -> bytes:
    uncached = os.O_DIRECT if path.is_block_device() else 0
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | uncached)
    try:
        with mmap.mmap(-1, size) as aligned:
            return aligned[: os.preadv(descriptor, [aligned], offset)]
    except OSError as error:
        if error.errno in (errno.EISDIR, errno.ESPIPE):
            raise Error(f"{path} is neither a block device nor a file") from error
        raise Unreadable(path) from error
    finally:
        os.close(descriptor)


def _stored_json(path: Path) -> bytes:
    with path.open("rb") as file:
        binary = bytearray(file.read(BINARY_BYTES))
        size = int.from_bytes(binary[SIZE], "big")
        text = file.read(max(0, min(size, 4 << 20) - BINARY_BYTES))
    stored, binary[CHECKSUM] = binary[CHECKSUM], bytes(64)
    if hashlib.sha256(binary + text).digest().ljust(64, b"\0") != stored:
        raise Error(f"the first copy of the header in {path} is damaged: run `cryptsetup repair`")
    return text.partition(b"\0")[0]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take cryptsetup's lock: on a header file itself, or on a file named after the device."""
    place, flags = path, os.O_RDWR
    if stat.S_ISBLK((found := path.stat()).st_mode):
        LOCKS.mkdir(mode=0o700, exist_ok=True)
        place = LOCKS / f"L_{major_minor(found.st_rdev)}"
        flags |= os.O_CREAT
    while True:
        with open(os.open(place, flags, 0o600), "rb") as lock:
            waiting.lock(lock, f"another program to finish with the header on {path}")
            if os.fstat(lock.fileno()).st_nlink:  # cryptsetup removes the file as it lets go
                yield
                return
