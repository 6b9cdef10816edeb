# SPDX-License-Identifier: GPL-2.0-only
"""The flags that a LUKS2 header gives its volume whenever that is opened."""

import os
from collections.abc import Collection
from ctypes import byref, c_uint32
from pathlib import Path

from .. import system
from ..errors import Error
from ..kernel import waiting
from . import library
from .header import Header, locked

WRITER = Path(__file__).with_name("flags_process.py")
CRYPT_FLAGS_ACTIVATION = 0
# dm-crypt's name for each, the header's, and libcryptsetup's bit.
KNOWN = (
    ("no_read_workqueue", "no-read-workqueue", 1 << 24),
    ("no_write_workqueue", "no-write-workqueue", 1 << 25),
    ("same_cpu_crypt", "same-cpu-crypt", 1 << 6),
    ("submit_from_crypt_cpus", "submit-from-crypt-cpus", 1 << 7),
    ("high_priority", "high_priority", 1 << 28),
)


def knows_high_priority() -> bool:
    """Before 2.8, cryptsetup cannot parse a table with that flag, nor even close its volume."""
    return library.has("crypt_format_inline")


def stored(header: Header) -> list[str]:
    return [flag for flag, name, _ in KNOWN if name in _names(header)]


def require_writable(header: Header) -> int:
    """Returns the bits of all its flags."""
    bits = c_uint32()
    header.call("crypt_persistent_flags_get", CRYPT_FLAGS_ACTIVATION, byref(bits))
    if bin(bits.value).count("1") != len(_names(header)):
        raise Error(
            f"this cryptsetup does not know all of its header's flags ({' '.join(_names(header))}) "
            "and would drop some: upgrade cryptsetup"
        )
    if not os.access(header.path, os.W_OK):
        raise Error("its header is on a file system that is read-only or not mounted: mount that")
    return bits.value


def store(header: Header, flags: Collection[str]) -> None:
    """Set these of the KNOWN flags, and clear the rest."""
    require_writable(header)
    with locked(header.path) as lock:
        if (now := Header(header.path)).uuid != header.uuid or now.reencrypting:
            raise Error("another program changed its header meanwhile")
        bits = require_writable(now)
        for flag, _, bit in KNOWN:
            bits = bits | bit if flag in flags else bits & ~bit
        writer = system.detach(WRITER, str(header.path.absolute()), str(bits), pass_fds=[lock])
    with waiting.awaiting(f"the header in {header.path} to be written", even_at_terminal=True):
        if writer.wait():
            raise Error(f"cannot write the header in {header.path}: is it read-only? See `dmesg`")


def _names(header: Header) -> list[str]:
    return list(header.metadata.get("config", {}).get("flags", []))
