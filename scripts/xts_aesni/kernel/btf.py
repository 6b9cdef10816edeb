# SPDX-License-Identifier: GPL-2.0-only
"""Offsets of structure members, from the running kernel's type information (linux/btf.h).

A structure is its name, its kind with a count of members, its size, and then the members.  We
search for the first two, rather than walk the types, and so need know no other kind.
"""

import re
import struct

HEADER = struct.Struct("<4xIIIII")  # its own length; where the types, then the names, lie
MAGIC = b"\x9f\xeb\x01"  # and the version
MEMBER = struct.Struct("<I4xI")  # its name and offset
COUNT_AND_KIND = rb"(..)\0[\x04\x84]...."  # and the size
BIT_OFFSET_MASK = 0xFFFFFF  # above it is a bit field's width


class Types:
    def __init__(self, *files: bytes) -> None:
        """The kernel's, then perhaps a module's, whose names are numbered on from the kernel's."""
        self._types, self._names = b"", b""
        for data in files:
            if not data.startswith(MAGIC) or len(data) < HEADER.size:
                raise ValueError("it is in a format that we do not know")
            start, types, types_size, names, names_size = HEADER.unpack_from(data)
            self._types = data[start + types :][:types_size] + self._types  # the module's first
            self._names += data[start + names :][:names_size]

    def offset(self, structure: str, member: str) -> int:
        """In bytes.  Raises ValueError."""
        pattern = re.escape(struct.pack("<I", self._number(structure))) + COUNT_AND_KIND
        wanted = self._number(member)
        for found in re.finditer(pattern, self._types, re.DOTALL):
            count = int.from_bytes(found[1], "little")
            members = self._types[found.end() : found.end() + count * MEMBER.size]
            if found.start() % 4 == 0 and len(members) == count * MEMBER.size:
                for name, bits in MEMBER.iter_unpack(members):
                    if name == wanted:
                        return int(bits & BIT_OFFSET_MASK) // 8
        raise ValueError(f"it lacks {structure}.{member}")

    def _number(self, name: str) -> int:
        if (at := self._names.find(b"\0%s\0" % name.encode())) < 0:
            raise ValueError(f"it lacks {name}")
        return at + 1
