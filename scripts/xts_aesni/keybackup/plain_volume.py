# SPDX-License-Identifier: GPL-2.0-only
"""Map a key's scope as a plain dm-crypt volume, which needs no header."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path

from .. import system
from ..errors import Error
from ..kernel import loop
from ..kernel.blocks import Block, size_of
from ..kernel.mapper import SECTOR
from .scope import UNIT_BITS, Scope


def place(scope: Scope, device: Path, offset: int | None) -> int:
    """The sector of the device at which the scope starts.  It is never a guess."""
    if scope.unit_bits not in UNIT_BITS:
        raise Error(
            f"DataUnitSize is {scope.unit_bits} bits, but dm-crypt can map only "
            f"{', '.join(map(str, UNIT_BITS))} (512 to 4096 bytes)"
        )
    if _iv_offset(scope) + scope.sectors > 1 << 64:
        raise Error("the scope's tweaks run past dm-crypt's 64-bit sector numbers")

    have, need = size_of(device) // SECTOR, scope.sectors
    if have < need + (offset or 0):
        raise Error(
            f"{device} has {have} sectors, but the scope needs {need} from sector {offset or 0}: "
            "check the device and --offset"
        )
    if offset is None and have > need:
        raise Error(
            f"{device} is {have - need} sectors larger than the scope, and the backup does not "
            "say where the data starts: give --offset"
        )
    return offset or 0


def activate(
    key: bytes, scope: Scope, device: Path, offset: int, name: str, writable: bool
) -> None:
    ratio = scope.sectors_per_unit
    options = [f"--cipher={scope.cipher}", f"--key-size={8 * len(key)}", f"--size={scope.sectors}"]
    options += [f"--skip={_iv_offset(scope)}", f"--sector-size={ratio * SECTOR}"]
    options += ["--iv-large-sectors"] if scope.step < ratio else []
    options += [] if writable else ["--readonly"]
    with ExitStack() as stack:
        # Large sectors must divide the offset and the device, which a loop device can arrange.
        if offset % ratio or size_of(device) // SECTOR % ratio:
            os.close(os.open(device, os.O_RDONLY | os.O_EXCL))
            whole = stack.enter_context(device.open("r+b" if writable else "rb")).fileno()
            start, size = offset * SECTOR, scope.sectors * SECTOR
            window = loop.attached(whole, read_only=not writable, offset=start, size=size)
            device, offset = Path(Block.opened(stack.enter_context(window)).node), 0
        system.run(
            *("cryptsetup", "open", "--batch-mode", "--type=plain", "--hash=plain", "--key-file=-"),
            *(*options, f"--offset={offset}", "--", str(device), name),
            stdin=key.decode(errors="surrogateescape"),
        )


def _iv_offset(scope: Scope) -> int:
    """dm-crypt's counts 512-byte sectors, even with iv_large_sectors."""
    return scope.start * scope.sectors_per_unit // scope.step
