# SPDX-License-Identifier: GPL-2.0-only
"""What keeps our module from being unloaded.  The kernel counts its users, but lists few."""

from __future__ import annotations

from .. import volumes
from ..kernel import drivers, mapper
from . import probe

UNNAMED = (
    "users that the kernel does not name, such as an AF_ALG socket, fscrypt, "
    "or the block layer's software encryption, which only a reboot stops"
)


def find() -> list[str]:
    """Empty if rmmod will succeed."""
    count = drivers.MODULE_FOLDER / "refcnt"
    if not count.exists() or not (users := int(count.read_text())):
        return []
    found = [f"module {path.name}" for path in (drivers.MODULE_FOLDER / "holders").iterdir()]
    # Temporary mappings too: `verify` has one on each driver.
    for use in probe.survey([volume for volume in map(volumes.read, mapper.names()) if volume]):
        if use.partly_ours and use.drivers:
            found += [f"volume {use.volume.name}"] * len(use.volume.segments)
    return [*dict.fromkeys(found), *([UNNAMED] if users > len(found) else [])]
