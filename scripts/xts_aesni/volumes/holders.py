# SPDX-License-Identifier: GPL-2.0-only
"""What keeps our module from being unloaded.

The kernel counts a module's users, but does not list them.  Volumes and modules can be named for
certain.  For the rest we name whatever is able to hold a transform.
"""

import errno
import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .. import volumes
from ..kernel import drivers, mapper
from . import probe

MODULE = Path("/sys/module") / drivers.MODULE
FS_IOC_GET_ENCRYPTION_POLICY = 0x400C6615

# The block layer's software encryption takes this many transforms at once, and never frees them.
# fscrypt uses it with the mount option inlinecrypt, and on Linux 7.3 without it too.
FALLBACK_TRANSFORMS = 100
FALLBACK = "blk-crypto-fallback, which fscrypt starts and only a reboot stops"


def find() -> list[str]:
    """Empty if rmmod will succeed."""
    try:
        users = int((MODULE / "refcnt").read_text())
    except FileNotFoundError:
        return []
    if not users:
        return []
    certain = [f"module {path.name}" for path in (MODULE / "holders").iterdir()]
    possible = []
    # Temporary mappings too: `verify` has one on each driver.
    for seen in probe.survey([volume for volume in map(volumes.read, mapper.names()) if volume]):
        if seen.partly_ours:
            certain += [f"volume {seen.volume.name}"] * len(seen.volume.segments)
        elif seen.partly_ours is None:
            possible.append(f"volume {seen.volume.name}")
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
    for line in Path("/proc/self/mounts").read_bytes().splitlines():
        _, escaped, kind, *_ = line.split(b" ")
        if kind not in (b"ext4", b"f2fs", b"ubifs"):
            continue
        path = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), escaped))
        if _has_fscrypt(path):
            yield f"fscrypt on {path}"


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
