# SPDX-License-Identifier: GPL-2.0-only
"""Whether a key fits a device, judged by what blkid finds in the plaintext."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from .. import files, system
from ..errors import Error
from ..kernel.mapper import SECTOR
from .aes import decrypt_xts
from .scope import Scope

# Signatures lie near the start, but for those of RAID and ZFS, which may be near the end.
HEAD, TAIL = files.MIB, files.MIB // 2
NOTHING, SEVERAL = 2, 8  # blkid's exit codes
# Other partition tables, such as Atari's, have so weak a signature that noise passes for one.
TABLES = ("dos", "gpt")


def _ends(scope: Scope, device: Path, offset: int) -> Iterator[tuple[int, bytes]]:
    """The numbers and ciphertext of the units at both ends."""
    size, numbers = scope.unit_bits // 8, range(scope.units)
    with device.open("rb", 0) as data:
        # An open volume's writes go past the cache of the device beneath it.
        os.posix_fadvise(data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        for number in sorted({*numbers[: HEAD // size], *numbers[-TAIL // size :]}):
            with suppress(OSError):  # a bad sector must not stop a rescue
                yield number, os.pread(data.fileno(), size, offset * SECTOR + number * size)


def is_blank(scope: Scope, device: Path, offset: int) -> bool:
    """Whether nothing was ever written at either end: ciphertext is never a unit of zeros."""
    return {any(unit) for _, unit in _ends(scope, device, offset)} == {False}


def recognise(key: bytes, scope: Scope, device: Path, offset: int) -> str | None:
    """What the scope holds, such as ext4 or LVM2_member.  This takes no mapping, and no root."""
    size = scope.unit_bits // 8
    with open(os.memfd_create("plaintext"), "wb", 0) as sparse:
        sparse.truncate(scope.units * size)
        for number, unit in _ends(scope, device, offset):
            sparse.seek(number * size)
            sparse.write(decrypt_xts(key, scope.tweak(key, number), unit))
        return _signature(Path(f"/proc/self/fd/{sparse.fileno()}"), [sparse.fileno()])


def other_content(device: Path) -> str | None:
    """What a device holds as it is, unless that is LUKS."""
    found = _signature(device)
    return None if found == "crypto_LUKS" else found


def _signature(path: Path, pass_fds: Sequence[int] = ()) -> str | None:
    probe = ("blkid", "--probe", "--output=export", str(path.absolute()))
    result = system.run(*probe, check=False, pass_fds=pass_fds)
    if result.returncode == SEVERAL:
        return "several signatures"
    if result.returncode not in (0, NOTHING):
        raise Error(f"blkid failed: {system.complaint(result)}")
    found = dict(line.partition("=")[::2] for line in result.stdout.splitlines())
    table = found.get("PTTYPE")
    return found.get("TYPE") or (f"{table} partitions" if table in TABLES else None)


def doubt(device: Path, offset: int) -> str:
    return (
        f"blkid recognises nothing in what this key decrypts from sector {offset} of {device}, "
        "so it may be noise: check the device, the backup and the offset"
    )
