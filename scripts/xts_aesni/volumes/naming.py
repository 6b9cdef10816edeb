# SPDX-License-Identifier: GPL-2.0-only
"""Find volumes by whatever their owner calls them."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from .. import output, system, volumes
from ..errors import Error
from ..kernel import blocks, mapper, waiting
from ..kernel.blocks import Block
from ..luks import crypttab, unlock
from . import Volume

HELP = "a volume's name or device, a logical volume on it, or a mount point"
LISTED = 10

T = TypeVar("T")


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
    system.require_root()
    offer = unlock.offer(args, keys_later=True)
    return resolve(args.volumes, offer) or [v for v in volumes.every(offer) if v.eligible]


def resolve(texts: Sequence[str], offer: unlock.Offer | None = None) -> list[Volume]:
    """Each volume once.  Where one text stands for several, those without AES-XTS are left out."""
    found: list[Volume] = []
    if texts:
        for group in select(texts, {volume.block: volume for volume in volumes.every(offer)}):
            found += [volume for volume in group if volume.eligible] or group
    return list({volume.name: volume for volume in found}.values())


def select(texts: Sequence[str], known: Mapping[Block, T]) -> Iterator[list[T]]:
    """For each text, those of the known volumes that it stands for."""
    mapped = {block.attribute("dm/name"): block for block in blocks.every("dm-*")}
    for text in texts:
        found = [known[block] for block in _candidates(text, mapped, known) if block in known]
        if not found:
            names = sorted(block.familiar_name for block in known)
            listed = ", ".join(names[:LISTED]) + (", ..." if len(names) > LISTED else "")
            remedy = f"name one of {listed}" if names else "open it with cryptsetup first"
            raise Error(f"{text} is not an open dm-crypt volume, nor on one: {remedy}")
        yield found


def _candidates(text: str, mapped: Mapping[str, Block], known: Mapping[Block, T]) -> list[Block]:
    devices = [mapped[name] for name in _spellings(text) if name in mapped][:1] or _devices(text)
    if not devices:
        return [lower for device in _mounted(text) for lower in _at_or_beneath(device, known)]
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


def _devices(text: str) -> list[Block]:
    """For a device's path, UUID=... as in crypttab, or the file behind a loop device."""
    if not os.path.exists(device := crypttab.device(text)):
        return []
    if device.is_block_device():
        return [Block.numbered(device.stat().st_rdev)]
    path = os.path.realpath(device)
    return [loop for loop in blocks.every("loop*") if loop.attribute("loop/backing_file") == path]


def _mounted(text: str) -> list[Block]:
    """Only a mount point itself: a mistyped name that is also some folder's must not match."""
    path = os.path.realpath(text) if text else None
    here = [mount for mount in blocks.mounts() if mount.point == path]
    return here[-1].blocks() if here else []


def _above(device: Block) -> Iterator[Block]:
    for block in device.above:
        yield block
        if _is_inner_layer(block):
            yield from _above(block)


def _at_or_beneath(device: Block, known: Mapping[Block, T]) -> Iterator[Block]:
    yield device
    for block in device.beneath:
        if device not in known or _is_inner_layer(block):
            yield from _at_or_beneath(block, known)


def _is_inner_layer(block: Block) -> bool:
    """cryptsetup opens one volume as several mappings for --integrity and VeraCrypt's cascades."""
    uuid = block.attribute("dm/uuid")
    return bool(re.fullmatch(r"CRYPT-(SUBDEV-.*|INTEGRITY-.*_dif|TCRYPT-.*_[12])", uuid))
