# SPDX-License-Identifier: GPL-2.0-only
"""The one way to read a LUKS header.

libcryptsetup sees only a copy in memory.  So it cannot wait for a stalled disk, and it cannot write
to one, as it would to repair a damaged part.
"""

from __future__ import annotations

import ctypes
import errno
import json
import math
import mmap
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Error
from ..kernel import blocks, keyring, reader, waiting
from . import library

ANY = -1  # key slot or token
REENCRYPTING = "it is being reencrypted: let `cryptsetup reencrypt` finish first"

CRYPT_ACTIVATE_KEYRING_KEY = 1 << 11
CRYPT_FLAGS_REQUIREMENTS = 1
CRYPT_REQUIREMENT_REENCRYPT = 0b11  # OFFLINE and ONLINE
HOLDS_VOLUME_KEY = (2, 3)  # CRYPT_SLOT_ACTIVE and ACTIVE_LAST; an unbound slot has another key
LOCKS = Path("/run/cryptsetup")

# LUKS1's header is one block.  LUKS2's two copies have 16 KiB each, or a larger power of two.
JSON, LARGEST_COPY = 4096, 4 << 20
USUAL_PARTS = [(0, JSON), (JSON, 12 << 10), (16 << 10, 16 << 10)]  # the start and size of each
OTHER_PARTS = [(32 << 10 << n, 32 << 10 << n) for n in range(8)]
LARGEST = 2 * LARGEST_COPY + (128 << 20)  # with the key slots
STRIPES = 4000  # a key slot is so many times as long as the key


class NotLuks(Error):
    """It can be read, and holds no LUKS header."""


class Unreadable(Error):
    def __init__(self, path: Path) -> None:
        super().__init__(f"I/O error in the LUKS header on {path}: see `dmesg`, and check the disk")


class Slot(NamedTuple):
    number: int
    priority: int  # 0: used only when asked for by number
    memory: int  # bytes that trying a passphrase takes
    readable: bool
    erased: bool  # it has no checksum, but never holds a run of zeros


class _Pbkdf(ctypes.Structure):
    _fields_ = [
        *((name, c_char_p) for name in ("type", "hash")),
        *((name, c_uint32) for name in ("ms", "iterations", "memory_kb", "threads", "flags")),
    ]


class Header:
    """As it was on a device or in a file.  Each try_ method returns a negative errno if it fails.

    If it succeeds, the volume key goes to `key`, if that has been set to a buffer.  Otherwise it
    goes from the library straight to a keyring of ours.  Neither opens the volume.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._disk = path, reader.Reader(path)
        self.key: ctypes.Array[ctypes.c_char] | None = None
        self._size = min(blocks.size_of(path), LARGEST)
        self.copy = os.memfd_create("luks")
        weakref.finalize(self, os.close, self.copy)
        os.ftruncate(self.copy, self._size)

        # Each part by itself, so that a bad sector costs no other.
        readable = all([self._fetch(*part) for part in USUAL_PARTS])
        if self._load() < 0:
            for part in OTHER_PARTS:
                self._fetch(*part)
            if (status := self._load()) < 0:
                cause = library.complaint(status).replace(f"/proc/self/fd/{self.copy}", str(path))
                why = "" if cause in map(os.strerror, (errno.EINVAL, errno.EIO)) else f" ({cause})"
                raise NotLuks(f"{path} has no LUKS header{why}") if readable else Unreadable(path)

        self.version = 1 if self._text("crypt_get_type") == "LUKS1" else 2
        self.uuid = self._text("crypt_get_uuid").lower()
        self.cipher = f"{self._text('crypt_get_cipher')}-{self._text('crypt_get_cipher_mode')}"
        self.key_bytes = self.call("crypt_get_volume_key_size")
        self.offset = self.call("crypt_get_data_offset")  # in 512-byte sectors

        numbers = range(library.call("crypt_keyslot_max", b"LUKS%d" % self.version))
        held = [n for n in numbers if self.call("crypt_keyslot_status", n) in HOLDS_VOLUME_KEY]
        # Only what is mapped is locked, and so kept out of swap.
        end = max((sum(self._area(number)) for number in held), default=JSON)
        self._locked = mmap.mmap(self.copy, min(end, self._size))
        # In the order that cryptsetup tries them.
        self.slots = sorted(map(self._fetch_slot, held), key=lambda slot: -slot.priority)
        if self.version == 1:  # it has no tokens, so clevis keeps its own behind the key slots
            gap = sum(self._area(numbers[-1]))
            self._fetch(gap, min(self.offset * 512 - gap, reader.LARGEST))

    def _load(self) -> int:
        self.handle, path = c_void_p(), b"/proc/self/fd/%d" % self.copy
        if status := library.call("crypt_init", byref(self.handle), path):
            return status
        # Not at exit, when a token's plugin may still be using it.
        weakref.finalize(self, library.load().crypt_free, self.handle).atexit = False
        return self.call("crypt_load", None, None)

    def _fetch(self, start: int, size: int) -> bool:
        """Copy the blocks that hold these bytes.  False if some cannot be read."""
        end = min(math.ceil((start + size) / reader.BLOCK) * reader.BLOCK, self._size)
        for at in range(start - start % reader.BLOCK, end, reader.LARGEST):
            try:
                if not (data := self._disk.read(at, min(end - at, reader.LARGEST))):
                    return False
            except reader.Failing as error:
                raise Unreadable(self.path) from error
            os.pwrite(self.copy, data, at)
        return True

    def _area(self, slot: int) -> tuple[int, int]:
        start, size = c_uint64(), c_uint64()
        self.call("crypt_keyslot_area", slot, byref(start), byref(size))
        return start.value, size.value

    def _fetch_slot(self, number: int) -> Slot:
        (start, size), cost = self._area(number), _Pbkdf()
        self.call("crypt_keyslot_get_pbkdf", number, byref(cost))
        priority = self.call("crypt_keyslot_get_priority", number)
        readable = self._fetch(start, size)
        data = os.pread(self.copy, min(size, STRIPES * self.key_bytes), start)
        return Slot(number, priority, cost.memory_kb << 10, readable, bytes(512) in data)

    def call(self, function: str, *args: object) -> int:
        return library.call(function, self.handle, *args)

    def _text(self, function: str) -> str:
        return os.fsdecode(getattr(library.load(), function)(self.handle) or b"")

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """LUKS2's JSON, which the library has repaired if it had to.  Empty for LUKS1."""
        text = os.pread(self.copy, LARGEST_COPY, JSON).partition(b"\0")[0]
        return dict(json.loads(os.fsdecode(text))) if self.version == 2 else {}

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
        """Whether no key slot is left.  Raises Unreadable if those that may be cannot be read."""
        left = [slot.readable for slot in self.slots if not (slot.readable and slot.erased)]
        if left and not any(left):
            raise Unreadable(self.path)
        return not left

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
        if not self.has_key(key):
            return -errno.EPERM
        if self.key is None:
            return self._activate("volume_key", *_sized(key))
        self.key.raw = key
        return 0

    def try_token(self, token: int, pin: bytes | None = None) -> int:
        """Nothing can stop a plugin, so if we stop waiting, it keeps its thread and its handle."""
        try:
            return keyring.in_thread(lambda: self._ask_token(token, pin))
        except Error:
            self._load()
            raise

    def _ask_token(self, token: int, pin: bytes | None) -> int:
        if self.key is None and pin is None:
            return self._activate("token", token, None)
        if self.key is None:
            return self._activate("token_pin", None, token, *_sized(pin), None)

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
def locked(path: Path) -> Iterator[int]:
    """Take cryptsetup's lock: on a header file itself, or on a file named after the device."""
    place, flags = path, os.O_RDWR
    if path.is_block_device():
        LOCKS.mkdir(mode=0o700, exist_ok=True)
        place = LOCKS / f"L_{blocks.major_minor(path.stat().st_rdev)}"
        flags |= os.O_CREAT
    while True:
        with open(os.open(place, flags, 0o600), "rb") as lock:
            waiting.lock(lock, f"another program to finish with the header on {path}")
            if os.fstat(lock.fileno()).st_nlink:  # cryptsetup removes the file as it lets go
                yield lock.fileno()
                return
