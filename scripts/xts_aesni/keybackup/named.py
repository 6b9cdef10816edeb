# SPDX-License-Identifier: GPL-2.0-only
"""The LUKS volume that `key export` was given.  Unlike other verbs' volumes, it may be closed."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .. import output
from ..errors import Error
from ..luks import crypttab, header
from ..luks.container import Container
from ..luks.unlock import Offer
from ..volumes import Volume, naming


def volume(text: str, offer: Offer) -> Container:
    found = _find(text, offer)
    if isinstance(found, Path):
        return Container(found, offer)
    if text != found.name:
        output.note(f"{text} stands for the volume {found.name}, on {found.device}")
    return found


def _find(text: str, offer: Offer) -> Path | Volume:
    """A device that holds ciphertext names its own volume, never one that lies beneath it."""
    device = crypttab.device(text)
    listed = {entry.name: crypttab.device(entry.source) for entry in crypttab.read()}
    if device.is_file():
        return device
    found: list[Volume] = []
    with suppress(Error):
        found = naming.resolve([text], offer)

    if device.is_block_device():
        is_mapping = any(volume.number == device.stat().st_rdev for volume in found)
        in_crypttab = crypttab.identity(device) in map(crypttab.identity, listed.values())
        detached = offer.headers or in_crypttab
        if not found or header.uuid_on(device) or (detached and not is_mapping):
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
