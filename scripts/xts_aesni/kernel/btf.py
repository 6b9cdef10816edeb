# SPDX-License-Identifier: GPL-2.0-only
"""Offsets of structure members, from the running kernel's type information (linux/btf.h)."""

import struct
from collections.abc import Collection, Iterator

HEADER = struct.Struct("<HBxIIIII")  # magic, version, own length; where types, then names, lie
MAGIC = 0xEB9F
STRUCT = 4

# The 32-bit words that follow a type's first three, by kind: (so many, and so many per item).
TAIL = {
    **dict.fromkeys((2, 7, 8, 9, 10, 11, 12, 16, 18), (0, 0)),
    **dict.fromkeys((1, 14, 17), (1, 0)),  # integer, variable, declaration tag
    3: (3, 0),  # array
    **dict.fromkeys((6, 13), (0, 2)),  # enum, prototype
    **dict.fromkeys((STRUCT, 5, 15, 19), (0, 3)),  # union, section, 64-bit enum
}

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
                    pairs = zip(members[::3], members[2::3], strict=True)
                    # The top byte of an offset is a bit field's width.
                    found[text] = {_name(names, n): (bits & 0xFFFFFF) // 8 for n, bits in pairs}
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
        info = words[at + 1]
        kind = info >> 24 & 0x7F
        fixed, each = TAIL[kind]
        following = at + 3 + fixed + each * (info & 0xFFFFFF)
        if kind == STRUCT:
            yield words[at], words[at + 3 : following]
        at = following


def _name(names: bytes, at: int) -> str:
    return names[at : names.index(0, at)].decode()
