# SPDX-License-Identifier: GPL-2.0-only
"""Make a LUKS header around a backup's key.  It is made in memory: cryptsetup sees no disk."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack

from .. import files, system
from ..kernel.mapper import SECTOR
from .scope import Origin, Scope

USUAL_SIZE = 16 * files.MIB  # of a LUKS2 header, of which METADATA precedes the key slots
METADATA = 32 << 10
LUKS1_OFFSET = slice(104, 108)


def obstacle(scope: Scope) -> str | None:
    if scope.step != scope.sectors_per_unit:
        reason = f"its data units have {scope.unit_bits} bits, and LUKS numbers only 512-byte ones"
    elif scope.start:
        reason = f"its first tweak is {scope.start}, and a new header's is 0"
    else:
        return None
    return f"no LUKS header fits this backup: {reason}; `xts-aesni key open` can map it"


def make(
    origin: Origin, scope: Scope, key: bytes, passphrase: bytes, options: Sequence[str]
) -> bytes:
    """`options` are more of luksFormat's."""
    start = origin.offset * SECTOR
    if origin.version == 2:
        # For a detached header this is the offset, and unlike --offset it may be an odd one.
        options = [*options, f"--align-payload={origin.offset}"]
        if start > USUAL_SIZE:  # or it would grow to fill the gap
            options = [*options, f"--luks2-keyslots-size={USUAL_SIZE - METADATA}"]

    with ExitStack() as stack:
        header, data = (stack.enter_context(open(os.memfd_create("luks"), "r+b")) for _ in range(2))
        header.truncate(4096)
        data.truncate(start + USUAL_SIZE)
        key_out, key_in = os.pipe()
        stack.callback(os.close, key_out)
        with open(key_in, "wb") as pipe:
            pipe.write(key)

        system.run(
            *("cryptsetup", "luksFormat", "--batch-mode", "--disable-locks", *options),
            *(f"--type=luks{origin.version}", f"--uuid={origin.uuid}", f"--cipher={scope.cipher}"),
            *(f"--key-size={8 * len(key)}", f"--sector-size={scope.unit_bits // 8}"),
            f"--master-key-file=/proc/self/fd/{key_out}",  # the name that cryptsetup 2.3 knows too
            "--key-file=-",
            f"--header=/proc/self/fd/{header.fileno()}",
            f"/proc/self/fd/{data.fileno()}",
            stdin=passphrase.decode(errors="surrogateescape"),
            pass_fds=[key_out, header.fileno(), data.fileno()],
        )
        made = bytearray(header.read())
    if origin.version == 1:  # cryptsetup would pad it out to the offset, and past an odd one
        made[LUKS1_OFFSET] = origin.offset.to_bytes(4, "big")
    return bytes(made)
