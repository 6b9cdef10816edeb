# SPDX-License-Identifier: GPL-2.0-only
"""The shipped functions, called on buffers that lie between unmapped pages."""

import ctypes
import mmap
from functools import cache

from rig import paths
from support import TOP

OUT = TOP / "build/native"

PATHS = {"soft": set(), **paths.PATHS}
KEY_LENGTHS = (32, 48, 64)
DIRECTIONS = ("encrypt", "decrypt")

# struct xts_aesni_key, and its padding.
KEY_BYTES = 736
KEY_PADDING = 12
FROM_IV, CONTINUE, VECTOR_TWEAKS = 1, 2, 4
CANARY = b"\xa5"


@cache
def function(name, arguments):
    found = ctypes.CDLL(OUT / "shipped.so")[name]
    found.argtypes = [ctypes.c_void_p] * arguments
    found.restype = ctypes.c_void_p
    return found


def expander(path):
    return function("xts_aesni_expand_key_soft" if path == "soft" else "xts_aesni_expand_key", 3)


def crypter(path, direction):
    return function(f"xts_aesni_{direction}_{path}", 8)


class Guarded:
    """One buffer at a time, with canaries around it and unmapped pages around those."""

    def __init__(self, capacity=mmap.PAGESIZE):
        page = mmap.PAGESIZE
        self.capacity = -(-capacity // page) * page
        self._map = mmap.mmap(-1, self.capacity + 2 * page)
        self._view = memoryview(self._map)[page:-page]
        self._base = ctypes.addressof(ctypes.c_char.from_buffer(self._view))
        for guard in self._base - page, self._base + self.capacity:
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), page, 0) == 0

    def put(self, data, side="end", gap=0):
        """Place data gap bytes from the guard at that side, and return its address."""
        self._start = gap if side == "start" else self.capacity - gap - len(data)
        self._end = self._start + len(data)
        self._view[:] = self._padded(data)
        self.address = self._base + self._start
        return self.address

    def get(self):
        whole = bytes(self._view)
        data = whole[self._start : self._end]
        if whole != self._padded(data):
            raise AssertionError("a write fell outside the buffer")
        return data

    def _padded(self, data):
        return (CANARY * self._start + data).ljust(self.capacity, CANARY)


class Transform:
    """A path with a key."""

    def __init__(self, path, key, capacity=mmap.PAGESIZE):
        self.path = path
        self.key, self.iv = Guarded(), Guarded()
        self.src, self.dst = Guarded(capacity), Guarded(capacity)
        self.key.put(CANARY * KEY_BYTES)
        self.set_key(key)

    def set_key(self, key, side="end", gap=0):
        expander(self.path)(self.key.address, self.iv.put(key, side, gap), len(key))

    def expanded(self):
        return self.key.get()[:-KEY_PADDING]

    def crypt(
        self, direction, data, iv, flags=FROM_IV, in_place=False, side="end", gaps=(0, 0), ahead=0
    ):
        src = self.src.put(data, side, gaps[0])
        dst = src if in_place else self.dst.put(CANARY * len(data), side, gaps[1])
        tweak = self.iv.put(iv, side, gaps[1])
        call = crypter(self.path, direction)
        call(self.key.address, src, dst, len(data), tweak, ahead, ahead, flags)
        if not flags & CONTINUE and self.iv.get() != iv:
            raise AssertionError("the IV changed")
        if in_place:
            return self.src.get()
        if self.src.get() != data:
            raise AssertionError("the source changed")
        return self.dst.get()
