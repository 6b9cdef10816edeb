# SPDX-License-Identifier: GPL-2.0-only
"""Find volumes by whatever their owner calls them."""

import argparse
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from .. import output, volumes
from ..errors import Error
from ..kernel import blocks, mapper, storage, waiting
from ..kernel.blocks import Block
from ..luks import crypttab, unlock
from . import Volume

HELP = "a volume's name or device, a logical volume on it, or a mount point"
LISTED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """For a verb that works on several volumes, and unlocks them."""
    parser.add_argument("volumes", nargs="*", metavar="VOLUME", help=HELP)
    parser.add_argument("--all", action="store_true", help="every open AES-XTS volume")
    waiting.add_option(parser)
    output.add_json_option(parser)
    unlock.add_options(parser)


def chosen(args: argparse.Namespace) -> list[Volume]:
    if args.all == bool(args.volumes):
        raise Error("name some volumes or pass --all, but not both: see `xts-aesni status`")
    if args.all:
        return [volume for volume in volumes.every(unlock.Offer(args)) if volume.eligible]
    return resolve(args.volumes, unlock.Offer(args))


def resolve(texts: Sequence[str], offer: unlock.Offer) -> list[Volume]:
    """Each volume once.  Where one text stands for several, those without AES-XTS are left out."""
    known = {volume.block: volume for volume in volumes.every(offer)}
    found: dict[str, Volume] = {}
    for text in texts:
        group = [known[block] for block in select(text, known)]
        found |= {volume.name: volume for volume in [v for v in group if v.eligible] or group}
    return [*found.values()]


def select(text: str, known: Collection[Block]) -> list[Block]:
    """Those of the known volumes that it stands for."""
    if found := [block for block in _candidates(text, known) if block in known]:
        return found
    names = sorted(block.familiar_name for block in known)
    listed = ", ".join(names[:LISTED]) + (", ..." if len(names) > LISTED else "")
    remedy = f"name one of {listed}" if names else "open it with cryptsetup first"
    raise Error(f"{text} is not an open dm-crypt volume, nor on one: {remedy}")


def _candidates(text: str, known: Collection[Block]) -> list[Block]:
    mapped = {block.attribute("dm/name"): block for block in blocks.every("dm-*")}
    devices = [mapped[name] for name in _spellings(text) if name in mapped][:1]
    if not devices and os.path.exists(path := crypttab.device(text)):
        devices = blocks.at(path)
    if not devices:
        # Only a mount point itself: a mistyped name that is also some folder's must not match.
        mounted = storage.under(Path(text), "--mountpoint").devices if text else []
        return [lower for device in mounted for lower in _at_or_beneath(device, known)]
    # A logical volume may both hold a volume and lie on one.  Then it names the one that it holds.
    upper = [block for device in devices if device not in known for block in _above(device)]
    if any(block in known for block in upper):
        return upper
    return [lower for device in devices for lower in _at_or_beneath(device, known)]


def _spellings(text: str) -> Iterator[str]:
    """What the kernel may call a mapping."""
    name = text.removeprefix("/dev/mapper/")
    yield name
    yield mapper.spelled(name)
    if logical := re.fullmatch(r"(?:/dev/)?([^/]+)/([^/]+)", text):
        yield "-".join(part.replace("-", "--") for part in logical.groups())


def _above(device: Block) -> Iterator[Block]:
    for block in device.above:
        yield block
        if _is_inner_layer(block):
            yield from _above(block)


def _at_or_beneath(device: Block, known: Collection[Block]) -> Iterator[Block]:
    yield device
    for block in device.beneath:
        if device not in known or _is_inner_layer(block):
            yield from _at_or_beneath(block, known)


def _is_inner_layer(block: Block) -> bool:
    """cryptsetup opens one volume as several mappings for --integrity and VeraCrypt's cascades."""
    uuid = block.attribute("dm/uuid")
    return bool(re.fullmatch(r"CRYPT-(SUBDEV-.*|INTEGRITY-.*_dif|TCRYPT-.*_[12])", uuid))
