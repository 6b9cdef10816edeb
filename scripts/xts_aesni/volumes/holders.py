# SPDX-License-Identifier: GPL-2.0-only
"""What keeps our module from being unloaded.

The kernel counts a module's users, but does not list them.  Volumes and modules can be named for
certain.  For the rest we name whatever is able to hold a transform.
"""

from __future__ import annotations

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import volumes
from ..kernel import blocks, drivers, mapper
from . import probe

FS_IOC_GET_ENCRYPTION_POLICY = 0x400C6615

# The block layer's software encryption takes this many transforms at once, and never frees them.
# fscrypt uses it with the mount option inlinecrypt, and on Linux 7.3 without it too.
FALLBACK_TRANSFORMS = 100
FALLBACK = "blk-crypto-fallback, which fscrypt or dm-inlinecrypt starts and only a reboot stops"


def find() -> list[str]:
    """Empty if rmmod will succeed."""
    try:
        users = int((drivers.MODULE_FOLDER / "refcnt").read_text())
    except FileNotFoundError:
        return []
    if not users:
        return []
    certain = [f"module {path.name}" for path in (drivers.MODULE_FOLDER / "holders").iterdir()]
    possible = []
    # Temporary mappings too: `verify` has one on each driver.
    mapped = [volume for volume in map(volumes.read, mapper.names()) if volume]
    for use in probe.survey([volume for volume in mapped if not volume.main.inline]):
        if use.partly_ours:
            certain += [f"volume {use.volume.name}"] * len(use.volume.segments)
        elif use.partly_ours is None:
            possible.append(f"volume {use.volume.name}")
    if len(certain) >= users:
        return list(dict.fromkeys(certain))
    possible += [*_waiting_tables(), *_sockets(), *_file_systems()]
    if users - len(certain) >= FALLBACK_TRANSFORMS:
        possible.append(FALLBACK)
    rest = [f"perhaps {holder}" for holder in possible]
    return [*dict.fromkeys(certain), *(rest or ["an unnamed user inside the kernel"])]


def _waiting_tables() -> Iterator[str]:
    for name in mapper.names():
        device = mapper.query(name, inactive=True)
        if device and any(target.type == "crypt" for target in device.table):
            yield f"the inactive table of {name}"


def _sockets() -> Iterator[str]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has exited
            if any(map(_is_af_alg, (process / "fd").iterdir())):
                command = os.fsdecode((process / "comm").read_bytes()).strip()
                yield f"process {process.name} ({command}), through AF_ALG"


def _is_af_alg(link: Path) -> bool:
    with suppress(OSError):
        if os.readlink(link).startswith("socket:"):
            return os.getxattr(link, "system.sockprotoname") == b"ALG\0"
    return False


def _file_systems() -> Iterator[str]:
    for mount in blocks.mounts():
        if mount.type in ("ext4", "f2fs", "ubifs") and _has_fscrypt(mount.point):
            yield f"fscrypt on {mount.point}"


def _has_fscrypt(path: str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.ioctl(descriptor, FS_IOC_GET_ENCRYPTION_POLICY, bytes(12))
        finally:
            os.close(descriptor)
    except OSError as error:
        # This directory has no policy, or a newer one, but the file system supports them.
        return error.errno in (errno.ENODATA, errno.EINVAL)
    return True
