# SPDX-License-Identifier: GPL-2.0-only
"""Map a key's scope as a plain dm-crypt volume, which needs no header."""

from __future__ import annotations

import errno
import os
from contextlib import ExitStack
from pathlib import Path

from ..errors import Error
from ..kernel import loop, mappings
from ..kernel.mapper import SECTOR
from .document import Scope
from .source import CIPHER, size_of

UNIT_BITS = (4096, 8192, 16384, 32768)  # dm-crypt's sector sizes


def place(scope: Scope, device: Path, offset: int | None) -> int:
    """The sector of the device at which the scope starts.  It is never a guess."""
    if scope.unit_bits not in UNIT_BITS:
        raise Error(
            f"DataUnitSize is {scope.unit_bits} bits, but dm-crypt can map only "
            f"{', '.join(map(str, UNIT_BITS))} (512 to 4096 bytes)"
        )
    ratio = _sectors_per_unit(scope)
    if (scope.start + scope.units) * ratio > 1 << 64:
        raise Error("the scope's tweaks run past dm-crypt's 64-bit sector numbers")

    have, need = size_of(device) // SECTOR, scope.units * ratio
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


def sectors_beyond(scope: Scope, device: Path, offset: int) -> int:
    return size_of(device) // SECTOR - offset - scope.units * _sectors_per_unit(scope)


def activate(
    key: bytes, scope: Scope, device: Path, offset: int, name: str, writable: bool
) -> None:
    ratio = _sectors_per_unit(scope)
    sectors = scope.units * ratio
    options = [f"sector_size:{ratio * SECTOR}", "iv_large_sectors"] if ratio > 1 else []
    with ExitStack() as stack:
        try:
            # The device mapper would share the device with another mapping.
            os.close(os.open(device, os.O_RDONLY | os.O_EXCL))
            source = stack.enter_context(device.open("r+b" if writable else "rb")).fileno()
            # Large sectors must start at a multiple of their size, which a loop device can arrange.
            if device.is_file() or offset % ratio:
                window = loop.attached(
                    source, read_only=not writable, offset=offset * SECTOR, size=sectors * SECTOR
                )
                source, offset = stack.enter_context(window), 0
            # The IV offset counts 512-byte sectors, even with iv_large_sectors.
            first = scope.start * ratio
            target = mappings.crypt(
                sectors, CIPHER, key, source, offset=offset, iv_offset=first, options=options
            )
            mappings.lasting(name, [target], read_only=not writable)
        except OSError as error:
            reason = "it is in use" if error.errno == errno.EBUSY else error.strerror
            raise Error(f"cannot map {device} as {name}: {reason}") from error


def _sectors_per_unit(scope: Scope) -> int:
    return scope.unit_bits // (8 * SECTOR)
