# SPDX-License-Identifier: GPL-2.0-only
"""The LUKS volume that `key export` was given.  Unlike other verbs' volumes, it may be closed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .. import output
from ..errors import Error
from ..luks import crypttab, header, locate
from ..luks.header import Header
from ..luks.unlock import Unlocker
from ..volumes import Volume, naming


@contextmanager
def volume(text: str, unlocker: Unlocker, detached: bool) -> Iterator[tuple[Path, Header]]:
    """Its data's device, and its header.  `detached` says that the user named a header."""
    found = _find(text, detached)
    with ExitStack() as stack:
        if isinstance(found, Path):
            yield found, stack.enter_context(unlocker.header_on(found))
            return
        try:
            device = locate.device_under(found)
            its_header = stack.enter_context(unlocker.header_of(found.name))
        except Error as error:
            raise Error(f"{found.name}: {error}") from error
        if text != found.name:
            output.note(f"{text} stands for the volume {found.name}, on {device}")
        yield device, its_header


def _find(text: str, detached: bool) -> Path | Volume:
    """A device that holds ciphertext names its own volume, never one that lies beneath it."""
    device = crypttab.device(text)
    listed = {entry.name: crypttab.device(entry.source) for entry in crypttab.read()}
    if device.is_file():
        return device
    found: list[Volume] = []
    with suppress(Error):
        found = naming.resolve([text])

    if device.is_block_device():
        is_mapping = any(volume.number == device.stat().st_rdev for volume in found)
        in_crypttab = locate.identity(device) in map(locate.identity, listed.values())
        if not found or header.uuid_on(device) or ((detached or in_crypttab) and not is_mapping):
            return device
    if len(found) > 1:
        names = ", ".join(volume.name for volume in found)
        raise Error(f"{text} lies on several volumes, and a backup holds one key: export {names}")
    if found:
        return found[0]
    if text in listed:
        return listed[text]
    remedy = "run it with sudo" if os.geteuid() else "see `lsblk`"
    raise Error(f"{text} is no device, image, open volume or name in {crypttab.PATH}: {remedy}")
