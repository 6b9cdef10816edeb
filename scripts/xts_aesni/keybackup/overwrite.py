# SPDX-License-Identifier: GPL-2.0-only
"""Put a header on a device.  This is the only code of `key` that writes to one."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import files, output, signals
from ..errors import Error
from ..kernel.mapper import SECTOR
from .new_header import METADATA

# Back to front, so that a header is not found until its key slot is on the disk: LUKS2's key
# slots; its second copy, or the start of LUKS1's key slots; and the part with the magic number.
STEPS = (slice(METADATA, None), slice(4096, METADATA), slice(0, 4096))
DETACH = "write a detached header instead, with --header FILE"


@contextmanager
def claimed(device: Path, is_open: bool) -> Iterator[None]:
    """Keep others from mounting or mapping it, unless it `is_open` as this very volume."""
    try:
        descriptor = os.open(device, os.O_RDWR if is_open else os.O_RDWR | os.O_EXCL)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        raise Error(f"{device} is in use, and not as this volume: see `lsblk`") from error
    with open(descriptor, "rb"):
        yield


def read(device: Path, size: int) -> bytes:
    try:
        with device.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise Error(f"cannot read the header's place ({error.strerror}): {DETACH}") from error


def keep(path: Path, content: bytes) -> None:
    files.write(path, content, 0o600)
    if path.stat().st_mode & 0o077:
        output.note(f"{path} may hold key slots, and its file system cannot keep it private")


def write(device: Path, header: bytes, data_at: int, saved: Path) -> None:
    """Write nothing from sector `data_at` on, and nothing that is not in `saved` by then."""
    if len(header) > data_at * SECTOR:
        raise Error(
            f"the header has {len(header) // SECTOR} sectors, so it would reach the data at "
            f"sector {data_at}: {DETACH}"
        )
    before = read(device, len(header))
    try:
        keep(saved, before)
    except OSError as error:
        raise Error(f"cannot write {saved} ({error.strerror}): give --save FILE") from error
    try:
        with signals.uninterrupted(), device.open("r+b") as disk:
            for step in STEPS:
                disk.seek(step.start)
                disk.write(header[step])
                disk.flush()
                os.fsync(disk.fileno())
    except OSError as error:
        raise Error(
            f"cannot write the header ({error.strerror}); the data is untouched, and what was "
            f"before it is in {saved}: {DETACH}"
        ) from error
