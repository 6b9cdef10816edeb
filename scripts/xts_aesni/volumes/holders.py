# SPDX-License-Identifier: GPL-2.0-only
"""What keeps our module from being unloaded.  The kernel counts its users, but lists few."""

from .. import files, volumes
from ..kernel import mapper, module
from . import probe

UNNAMED = (
    "users that the kernel does not name, such as an AF_ALG socket, fscrypt, "
    "or the block layer's software encryption, which only a reboot stops"
)


def find() -> list[str]:
    """Empty if rmmod will succeed."""
    if not (users := int(files.text(module.LOADED / "refcnt") or 0)):
        return []
    found = [f"module {path.name}" for path in (module.LOADED / "holders").iterdir()]
    # Temporary mappings too: `verify` has one on each driver.
    for use in probe.survey([volume for volume in map(volumes.read, mapper.names()) if volume]):
        if use.partly_ours and use.drivers:
            found += [f"volume {use.volume.name}"] * len(use.volume.segments)
    return [*dict.fromkeys(found), *([UNNAMED] if users > len(found) else [])]
