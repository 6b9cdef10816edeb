# SPDX-License-Identifier: GPL-2.0-only
"""Write a volume's backup, and find out whether it would bring the data back."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from .. import files, output
from ..errors import Error, Exit
from ..kernel import storage
from ..luks.container import Container
from ..volumes import Volume
from . import document, new_header, plaintext, source
from .document import Backup


def write(volume: Container, path: Path, remark: str, wrapping_key: bytes | None) -> Backup:
    """Return the backup as it reads from the file."""
    try:
        origin, scope = source.inspect(volume)
    except source.Unfit as reason:
        target = path.absolute().with_name(f"{path.stem}.luks-header")
        sudo = ["sudo"] if "SUDO_USER" in os.environ else []
        backup = [*sudo, "cryptsetup", "luksHeaderBackup", str(volume.header.path.absolute())]
        raise Error(
            f"{volume.device} does not fit a key backup: {reason}; back up its header instead, "
            f"with `{shlex.join([*backup, '--header-backup-file', str(target)])}`"
        ) from None
    comment = document.make_comment(origin, remark)
    text = document.render(scope, comment, volume.key(), wrapping_key)
    try:
        files.write(path, text, 0o600, secret=not wrapping_key)
    except Error as error:
        raise Error(f"{error}, or use --wrap-key-file") from error
    storage.warn(path, volume.device)
    return document.read(path, wrapping_key)


def check(volume: Container, backup: Backup) -> None:
    """A doubtful backup is better than none, so this comes after the writing."""
    assert backup.key and backup.origin
    device, where = volume.device, (backup.scope, volume.device, backup.origin.offset)
    if unfit := new_header.obstacle(backup.scope):
        raise Error(unfit, Exit.FINDING)
    # An open volume gives only a key that it has proved.
    if isinstance(volume, Volume) and not volume.suspended:
        return
    if plaintext.recognise(backup.key, *where):
        return
    # An empty volume will be opened with its own header or crypttab's, but perhaps not with this.
    if volume.offer.headers or not plaintext.is_blank(*where):
        raise Error(
            "the backup is written, but may open nothing: blkid recognises nothing in what its key "
            f"decrypts on {device}. Unless that is empty or holds raw data, the header is an old "
            "copy or another volume's. To be sure, open the volume and look at its data",
            Exit.FINDING,
        )
    if device.is_file():
        output.note(
            f"{device} seems to hold no data. If it is a detached header, this backup's "
            "scope is wrong: export the data's device, and give the header with --header"
        )
