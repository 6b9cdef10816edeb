# SPDX-License-Identifier: GPL-2.0-only
"""fscrypt can hold the module until the next boot."""

import os
from pathlib import Path

import pytest

from support.guest import sh
from support.lab import users
from xts_aesni.volumes import holders

pytestmark = pytest.mark.own_boot


def test_fscrypt_is_named_and_so_is_what_it_leaves_behind(lab, command):
    lab.mapped("files", f"0 4096 linear {lab.loop('files')} 0")
    lab.mount("files", "-O encrypt")
    for options in ("rw", "inlinecrypt"):
        sh("umount files")
        sh(f"mount -o {options} /dev/mapper/files files")
        os.mkdir(f"files/{options}")
        sh(f"e4crypt add_key -S 0x01 files/{options}", "passphrase\n")
        with open(f"files/{options}/file", "w"):
            assert users()
            assert holders.find()[0] == f"perhaps fscrypt on {Path('files').resolve()}"

    lab.close()
    result = command("switch --all --to stock --json")
    config = Path("/lib/modules", os.uname().release, "build/.config").read_text()
    if "CONFIG_BLK_INLINE_ENCRYPTION_FALLBACK=y" in config:
        assert users() >= 100
        assert (result.code, result.json["holders"]) == (1, [f"perhaps {holders.FALLBACK}"])
    else:
        assert (users(), result.code, result.json["holders"]) == (0, 0, [])
