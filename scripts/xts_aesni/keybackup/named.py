# SPDX-License-Identifier: GPL-2.0-only
"""The volume that `key` was given.  Unlike other verbs' volumes, it may be closed."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from .. import output, volumes
from ..errors import Error
from ..kernel import blocks
from ..luks import crypttab
from ..luks.container import Container
from ..luks.unlock import Offer
from ..volumes import Volume, naming


def opened_on(device: Path, offer: Offer | None = None) -> list[Volume]:
    """The open volumes whose ciphertext it holds.  Only root can look."""
    image = device.is_file()
    disks = [d for d in blocks.at(device) if not image or d.attribute("loop/offset") == "0"]
    names = [block.attribute("dm/name") for disk in disks for block in disk.above]
    found = [volumes.read(name, offer) for name in names if name and not os.geteuid()]
    return [volume for volume in found if volume]


def find(text: str, offer: Offer) -> Container:
    """A device that holds ciphertext names its own volume, never one that lies beneath it."""
    device = crypttab.device(text)
    if device.is_file():
        return _on(device, offer)
    found: list[Volume] = []
    with suppress(Error):
        found = naming.resolve([text], offer)

    if device.is_block_device():
        own = _on(device, offer)
        is_mapping = any(volume.number == device.stat().st_rdev for volume in found)
        if not found or own.luks_uuid or ((offer.headers or own.opened_by) and not is_mapping):
            return own
    if len(found) > 1:
        names = ", ".join(volume.name for volume in found)
        raise Error(f"{text} lies on several volumes, and a backup holds one key: export {names}")
    if found:
        if text != found[0].name:
            output.note(f"{text} stands for the volume {found[0].name}")
        return found[0]
    for entry in crypttab.read():
        if entry.name == text:
            return _on(crypttab.device(entry.source), offer)
    remedy = "run it with sudo" if os.geteuid() else "see `lsblk`"
    raise Error(f"{text} is no device, image, open volume or name in {crypttab.PATH}: {remedy}")


def _on(device: Path, offer: Offer) -> Container:
    luks = [volume for volume in opened_on(device, offer) if volume.luks_uuid]
    return luks[0] if luks else Container(device, offer)
