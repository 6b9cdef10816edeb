# SPDX-License-Identifier: GPL-2.0-only
"""What every verb tells the owner of an open volume whose header is lost."""

from __future__ import annotations

import shlex
from pathlib import Path


def way_out(name: str, device: Path, key_in_table: bool) -> str:
    """One line.  tests/guest/test_key_rescue.py runs each command in it."""
    volume, disk, node = map(shlex.quote, (name, str(device), f"/dev/mapper/{name}"))
    export = f"sudo xts-aesni key export {volume} --plain -o FILE"
    restore = f"sudo xts-aesni key restore FILE {disk}"
    if key_in_table:
        return f"Save its key on another disk with `{export}`, then write a header with `{restore}`"
    return (
        f"With a key backup, run `{restore}`. With a header backup, run "
        f"`sudo cryptsetup luksHeaderRestore {disk} --header-backup-file FILE`. If its key was "
        f"linked to a keyring, make a key backup with `{export} --volume-key-keyring KEY`. "
        "Otherwise copy the data to another disk now: copy the files, or remount its file systems "
        "read-only and make an unencrypted image with "
        f"`(umask 077; sudo dd if={node} of=FILE bs=4M iflag=direct conv=excl,fsync)`"
    )
