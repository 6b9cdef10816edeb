# SPDX-License-Identifier: GPL-2.0-only
"""Map a key's scope as a plain dm-crypt volume, which needs no header."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import signals, system
from ..errors import Error
from .document import Scope
from .luks import CIPHER, SECTOR, size_of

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
    command = [
        system.find("cryptsetup"),
        "open",
        "--batch-mode",
        "--type=plain",
        f"--cipher={CIPHER}",
        f"--key-size={8 * len(key)}",
        "--key-file=-",
        "--hash=plain",  # standard input is the key itself, not a passphrase
        f"--size={scope.units * ratio}",
        f"--sector-size={scope.unit_bits // 8}",
        f"--skip={scope.start * ratio}",  # in 512-byte sectors, even with --iv-large-sectors
    ]
    if ratio > 1:
        command.append("--iv-large-sectors")
    if not writable:
        command.append("--readonly")
    with _aligned(device, offset, scope, writable) as (source, start):
        result = subprocess.run(
            [*command, f"--offset={start}", "--", source, name],
            input=key,
            capture_output=True,
            env={**os.environ, "LC_ALL": "C"},
            check=False,
        )
    if result.returncode:
        reason = " ".join(result.stderr.decode(errors="replace").split())
        raise Error(f"cannot map {device} as {name}: {reason or 'cryptsetup failed'}")


@contextmanager
def _aligned(device: Path, offset: int, scope: Scope, writable: bool) -> Iterator[tuple[Path, int]]:
    """A device and offset for the scope.  With large sectors, both must be whole sectors."""
    unit = scope.unit_bits // 8
    if unit == SECTOR or size_of(device) % unit == offset * SECTOR % unit == 0:
        yield device, offset
        return

    os.close(os.open(device, os.O_RDONLY | os.O_EXCL))  # a loop device would hide that it is busy
    options = [f"--offset={offset * SECTOR}", f"--sizelimit={scope.units * unit}"]
    options += [] if writable else ["--read-only"]
    with signals.uninterrupted():
        loop = system.run("losetup", "--find", "--show", *options, "--", str(device)).stdout.strip()
        try:
            yield Path(loop), 0
        finally:
            system.run("losetup", "--detach", loop)  # takes effect when the mapping closes


def _sectors_per_unit(scope: Scope) -> int:
    return scope.unit_bits // (8 * SECTOR)
