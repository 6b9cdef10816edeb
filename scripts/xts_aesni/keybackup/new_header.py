# SPDX-License-Identifier: GPL-2.0-only
"""Make a LUKS header around a backup's key.  It is made in memory: cryptsetup sees no disk."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from .. import files, system
from ..errors import Error
from ..kernel.mapper import SECTOR
from .document import Scope
from .source import CIPHER

USUAL_SIZE = 16 * files.MIB  # of a LUKS2 header, of which METADATA precedes the key slots
METADATA = 32 << 10


class Plan(NamedTuple):
    version: int
    uuid: str
    offset: int  # in sectors


def require_fit(scope: Scope, offset: int) -> None:
    if scope.unit_bits != 8 * SECTOR:
        reason = f"its data units have {scope.unit_bits} bits, and LUKS numbers only 512-byte ones"
    elif scope.start:
        reason = f"its first tweak is {scope.start}, and a new header's is 0"
    elif offset % 8:
        reason = f"its data starts at sector {offset}, which is not a multiple of 8"
    else:
        return
    raise Error(f"no LUKS header fits this backup: {reason}; `xts-aesni key open` can map it")


def make(plan: Plan, key: bytes, passphrase: bytes, options: Sequence[str]) -> bytes:
    """`options` are more of luksFormat's."""
    start = plan.offset * SECTOR
    if plan.version == 2 and start > USUAL_SIZE:  # or it would grow to fill the gap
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
            *(f"--type=luks{plan.version}", f"--uuid={plan.uuid}", f"--offset={plan.offset}"),
            *(f"--cipher={CIPHER}", f"--key-size={8 * len(key)}", f"--sector-size={SECTOR}"),
            f"--master-key-file=/proc/self/fd/{key_out}",  # the name that cryptsetup 2.3 knows too
            "--key-file=-",
            f"--header=/proc/self/fd/{header.fileno()}",
            f"/proc/self/fd/{data.fileno()}",
            stdin=passphrase.decode(errors="surrogateescape"),
            pass_fds=[key_out, header.fileno(), data.fileno()],
        )
        return header.read()
