# SPDX-License-Identifier: GPL-2.0-only
"""A LUKS volume's origin and scope, if a key backup can describe the volume."""

from ..errors import Error
from ..kernel.blocks import size_of
from ..kernel.crypt_table import Segment
from ..kernel.mapper import SECTOR
from ..luks.container import Container
from ..luks.crypttab import identity
from ..luks.header import Header
from ..volumes import HeaderState, Volume
from .scope import Origin, Scope, iv_of

UNFINISHED = "its reencryption is unfinished, so no one key covers it"
TAGGED = "it has integrity tags among its data"


class Unfit(Error):
    """Why a backup cannot describe a volume."""


def inspect(volume: Container) -> tuple[Origin, Scope]:
    """An open volume's table needs no header, and cannot be out of date."""
    found = _from_table(volume) if isinstance(volume, Volume) else _from_header(volume.header)
    version, uuid, data = found
    if not (iv := iv_of(data.cipher)):
        raise Unfit(f"its cipher is {data.cipher}")

    room, step = size_of(volume.device) // SECTOR - data.offset, data.sector_size // SECTOR
    all_of_it = not (data.offset or data.length)
    is_header = all_of_it and identity(volume.device) == identity(volume.header.path)
    if is_header or room < (data.length or step):
        raise Error(
            f"{volume.device} is a header without its data, or is cut short: "
            "name the data's device, and give a detached header with --header"
        )
    scope = Scope(data.iv_offset, 8 * data.sector_size, (data.length or room) // step, step, iv)
    return Origin(version, uuid, data.offset), scope


def _from_table(volume: Volume) -> tuple[int, str, Segment]:
    if not volume.luks_uuid:
        raise Error(f"{volume.name} is not a LUKS volume")
    header, main = volume.header if volume.header_state == HeaderState.FOUND else None, volume.main
    if len(volume.table) > 1 or (header and header.reencrypting):
        raise Unfit(UNFINISHED)
    if main.option("integrity"):
        raise Unfit(TAGGED)
    if volume.uuid.startswith("CRYPT-LUKS2-OPAL-"):
        raise Unfit("its drive encrypts it too")
    return 1 if volume.format == "LUKS1" else 2, header.uuid if header else volume.luks_uuid, main


def _from_header(header: Header) -> tuple[int, str, Segment]:
    """A length of 0 reaches the end of the device."""
    if not (metadata := header.metadata):
        return 1, header.uuid, Segment(0, 0, header.cipher, "", 0, "", header.offset, ())
    requirements = metadata["config"].get("requirements", {}).get("mandatory", [])
    if any("reencrypt" in each for each in requirements) or len(metadata["segments"]) != 1:
        raise Unfit(UNFINISHED)
    ((number, segment),) = metadata["segments"].items()
    if segment["type"] != "crypt":
        raise Unfit(f"its segment is of type {segment['type']}, which is not dm-crypt alone")
    if "integrity" in segment:
        raise Unfit(TAGGED)
    if requirements:
        raise Unfit(f"it requires {', '.join(requirements)}")
    if not any(d["keyslots"] for d in metadata["digests"].values() if number in d["segments"]):
        raise Error("no keyslot holds this volume's key any more, so there is none to export")
    length = 0 if segment["size"] == "dynamic" else int(segment["size"]) // SECTOR
    where = (int(segment["iv_tweak"]), "", int(segment["offset"]) // SECTOR)
    options = (f"sector_size:{segment['sector_size']}",)
    return 2, header.uuid, Segment(0, length, segment["encryption"], "", *where, options)
