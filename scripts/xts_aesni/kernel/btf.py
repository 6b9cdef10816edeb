# SPDX-License-Identifier: GPL-2.0-only
"""Offsets of structure members, from the running kernel's type information (linux/btf.h)."""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterator
from enum import IntEnum

HEADER = struct.Struct("<HBxIIIII")  # magic, version, own length; where types, then names, lie
MAGIC = 0xEB9F

Kind = IntEnum(
    "Kind",
    "INT PTR ARRAY STRUCT UNION ENUM FWD TYPEDEF VOLATILE CONST RESTRICT FUNC FUNC_PROTO VAR "
    "DATASEC FLOAT DECL_TAG TYPE_TAG ENUM64",
)

# A type is three 32-bit words: its name, its kind with a count of items, and its size.  Some kinds
# have more words after those, either once or for each item.
TYPE_WORDS = MEMBER_WORDS = 3
WORDS_ONCE = {Kind.INT: 1, Kind.ARRAY: 3, Kind.VAR: 1, Kind.DECL_TAG: 1}
WORDS_PER_ITEM = {
    Kind.STRUCT: MEMBER_WORDS,
    Kind.UNION: MEMBER_WORDS,
    Kind.ENUM: 2,
    Kind.FUNC_PROTO: 2,
    Kind.DATASEC: 3,
    Kind.ENUM64: 3,
}
KINDS = {kind.value: kind for kind in Kind}
KIND_SHIFT, KIND_MASK, ITEMS_MASK = 24, 0x7F, 0xFFFFFF
BIT_OFFSET_MASK = 0xFFFFFF  # above it is a bit field's width

Layouts = dict[str, dict[str, int]]


def layouts(wanted: Collection[str], kernel: bytes, module: bytes | None = None) -> Layouts:
    """Each wanted structure's members, with their offsets in bytes.  Raises ValueError.

    A module's file holds only what the kernel's lacks, and its names continue the kernel's.
    """
    found: Layouts = {}
    try:
        sections = [_sections(data) for data in (kernel, module) if data is not None]
        names = b"".join(names for _, names in sections)
        for types, _ in reversed(sections):
            for name, members in _structures(types):
                if (text := _name(names, name)) in wanted and text not in found:
                    found[text] = _offsets(names, members)
                    if len(found) == len(wanted):
                        return found
    except (struct.error, LookupError, TypeError) as error:
        raise ValueError("it is in a format that we do not know") from error
    raise ValueError(f"it lacks struct {min(set(wanted) - set(found))}")


def _sections(data: bytes) -> tuple[memoryview, bytes]:
    magic, version, start, types, types_size, names, names_size = HEADER.unpack_from(data)
    if (magic, version) != (MAGIC, 1):
        raise struct.error
    body = memoryview(data)[start:]
    return body[types : types + types_size].cast("I"), bytes(body[names : names + names_size])


def _structures(words: memoryview) -> Iterator[tuple[int, memoryview]]:
    at, end = 0, len(words)
    while at < end:
        name, info = words[at], words[at + 1]
        kind, items = KINDS[info >> KIND_SHIFT & KIND_MASK], info & ITEMS_MASK
        start = at + TYPE_WORDS
        at = start + WORDS_ONCE.get(kind, 0) + WORDS_PER_ITEM.get(kind, 0) * items
        if kind is Kind.STRUCT:
            yield name, words[start:at]


def _offsets(names: bytes, members: memoryview) -> dict[str, int]:
    return {
        _name(names, name): (bits & BIT_OFFSET_MASK) // 8
        for name, _type, bits in struct.iter_unpack("<3I", members)
    }


def _name(names: bytes, at: int) -> str:
    return names[at : names.index(0, at)].decode()
