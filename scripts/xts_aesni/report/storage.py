# SPDX-License-Identifier: GPL-2.0-only
"""What lies under a folder, where that is not simply a drive."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from .. import output, system

RAM_FILE_SYSTEMS = {"tmpfs", "ramfs", "devtmpfs", "rootfs"}


class Storage(NamedTuple):
    in_ram: bool
    encrypted: bool


def under(folder: Path) -> Storage:
    # The mount's source, as btrfs gives its files a device number that no block device has.
    columns = ("--json", "--nofsroot", "--output=FSTYPE,SOURCE")
    found = system.run("findmnt", *columns, "--target", str(folder), check=False)
    if found.returncode:
        output.note(f"cannot tell what {folder} is on: check that it is an unencrypted drive")
        return Storage(in_ram=False, encrypted=False)
    mount = json.loads(found.stdout)["filesystems"][-1]  # the last covers any others

    layers = ""
    if (mount["source"] or "").startswith("/dev/"):
        columns = ("--inverse", "--raw", "--output=TYPE,KNAME")
        layers = system.run("lsblk", *columns, mount["source"], check=False).stdout
    return Storage(
        in_ram=mount["fstype"] in RAM_FILE_SYSTEMS or bool(re.search(r"(?m) z?ram\d+$", layers)),
        encrypted=mount["fstype"] == "ecryptfs" or bool(re.search(r"(?m)^crypt ", layers)),
    )
