# SPDX-License-Identifier: GPL-2.0-only
"""The flags that a LUKS2 header gives its volume whenever that is opened."""

from __future__ import annotations

import os
from collections.abc import Collection
from ctypes import byref, c_uint32

from .. import signals
from ..errors import Error
from . import library
from .header import Header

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


def store(header: Header, flags: Collection[str], dry_run: bool) -> None:
    """Set these of the KNOWN flags, and clear the rest.  The header must be loaded as writable."""
    old = c_uint32()
    header.call("crypt_persistent_flags_get", CRYPT_FLAGS_ACTIVATION, byref(old))
    if bin(old.value).count("1") != len(_names(header)):
        raise Error(
            f"this cryptsetup does not know all of its header's flags ({' '.join(_names(header))}) "
            "and would drop some: upgrade cryptsetup"
        )
    if dry_run:
        return
    bits = old.value
    for flag, _, bit in KNOWN:
        bits = bits | bit if flag in flags else bits & ~bit

    # The header has two copies.  A child in its own session finishes both, even if we are killed.
    with signals.uninterrupted():
        if (child := os.fork()) == 0:
            status = -1
            try:
                os.setsid()
                status = header.call("crypt_persistent_flags_set", CRYPT_FLAGS_ACTIVATION, bits)
            finally:
                os._exit(status < 0)
        if os.waitpid(child, 0)[1]:
            raise Error(f"cannot write the header in {header.path}: is it read-only? See `dmesg`")


def _names(header: Header) -> list[str]:
    return list(header.metadata.get("config", {}).get("flags", []))
