# SPDX-License-Identifier: GPL-2.0-only
"""What every verb tells the owner of an open volume whose header is lost."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .volume import Volume


def way_out(volume: Volume, key_in_table: bool, detached: bool) -> str:
    """One line.  tests/guest/test_key_rescue.py runs each command in it.

    The new header must be `detached` where the device has no place for it, or a bad one.
    """
    words = (volume.name, str(volume.device), f"/dev/mapper/{volume.name}")
    name, disk, node = map(shlex.quote, words)
    export = f"sudo xts-aesni key export {name} --plain -o FILE"
    restore = f"`sudo xts-aesni key restore FILE {disk}`"
    put_back = f"run `sudo cryptsetup luksHeaderRestore {disk} --header-backup-file FILE`"
    if detached:
        put_back = "make that its detached header, as header= in crypttab"
        restore = f"`sudo xts-aesni key restore FILE {disk} --header NEW-FILE`, and {put_back}"
    elif not volume.opened_by:  # so we cannot know where it was
        put_back = f"and only if the header was on this device, {put_back}"

    ways = f"With a header backup, {put_back}."
    if volume.main.aes_xts and not volume.main.option("integrity") and len(volume.table) == 1:
        tidy = "A --plain backup opens the data for anyone, so delete it afterwards"
        if key_in_table:
            return f"Save its key on another disk with `{export}`, then run {restore}. {tidy}"
        ways += (
            f" That header may be too old, so prove it with `{export}` before you close."
            f" With a key backup, run {restore}. With its key linked to a keyring, make one with"
            f" `{export} --volume-key-keyring KEY`. {tidy}."
        )
    return (
        f"{ways} Otherwise copy the data to another disk now: copy the files, or "
        "remount its file systems read-only and make an unencrypted image with "
        f"`(umask 077; sudo dd if={node} of=FILE bs=4M iflag=direct conv=excl,fsync)`"
    )
