# SPDX-License-Identifier: GPL-2.0-only
"""Whether a key fits a device, judged by what blkid finds in the plaintext."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from .. import files, system
from ..errors import Error
from ..kernel.mapper import SECTOR
from .document import Scope

# Signatures lie near the start, but for those of RAID and ZFS, which may be near the end.
HEAD, TAIL = files.MIB, files.MIB // 2
NOTHING, SEVERAL = 2, 8  # blkid's exit codes
# Other partition tables, such as Atari's, have so weak a signature that noise passes for one.
TABLES = ("dos", "gpt")


def recognise(key: bytes, scope: Scope, device: Path, offset: int) -> str | None:
    """What the scope holds, such as ext4 or LVM2_member.  This takes no mapping, and no root."""
    size = scope.unit_bits // 8
    numbers = range(scope.units)
    with device.open("rb", 0) as data, open(os.memfd_create("plaintext"), "wb", 0) as sparse:
        # An open volume's writes go past the cache of the device beneath it.
        os.posix_fadvise(data.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        sparse.truncate(scope.units * size)
        for number in sorted({*numbers[: HEAD // size], *numbers[-TAIL // size :]}):
            try:
                unit = os.pread(data.fileno(), size, offset * SECTOR + number * size)
            except OSError:
                continue  # a bad sector must not stop a rescue
            tweak = (scope.start + number).to_bytes(16, "little")
            cipher = Cipher(algorithms.AES(key), modes.XTS(tweak)).decryptor()
            os.pwrite(sparse.fileno(), cipher.update(unit), number * size)
        return signature(Path(f"/proc/self/fd/{sparse.fileno()}"), [sparse.fileno()])


def signature(path: Path, pass_fds: Sequence[int] = ()) -> str | None:
    """What a device or file holds, as it is."""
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
