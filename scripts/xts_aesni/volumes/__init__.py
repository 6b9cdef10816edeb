# SPDX-License-Identifier: GPL-2.0-only
"""Which devices are dm-crypt volumes.  A verb makes one Volume for each, for its whole run."""

from __future__ import annotations

from .. import system
from ..kernel import blocks, mapper
from ..kernel.blocks import Block
from ..kernel.mappings import TEMPORARY
from ..luks.unlock import Offer
from .volume import Closed, HeaderState, Volume, format_of

__all__ = ["Closed", "HeaderState", "Volume", "format_of"]


def read(name: str, offer: Offer | None = None) -> Volume | None:
    device = mapper.query(name)
    return Volume(**vars(device), offer=offer or Offer()) if device and device.encrypts else None


def every(offer: Offer | None = None) -> list[Volume]:
    """The open volumes, by name."""
    system.require_root()
    offer = offer or Offer()
    found = (read(name, offer) for name in mapper.names())
    return [volume for volume in found if volume and not volume.uuid.startswith(TEMPORARY)]


def opened_by_cryptsetup() -> list[Block]:
    """The volumes that anybody can recognise, by name."""
    not_volumes = (None, "TEMP", "VERITY", "INTEGRITY", "SUBDEV")
    uuids = {block: block.attribute("dm/uuid") for block in blocks.every("dm-*")}
    found = [block for block, uuid in uuids.items() if format_of(uuid) not in not_volumes]
    return sorted(found, key=lambda block: block.familiar_name)
