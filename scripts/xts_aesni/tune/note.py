# SPDX-License-Identifier: GPL-2.0-only
"""The note of how a volume was before its first change, from which --undo works."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from .. import files, output, system, volumes
from ..errors import Error
from ..kernel import blocks, waiting
from ..kernel.crypt_table import SUBMIT
from ..volumes import Volume
from .setups import tuned

NOTES = Path("/var/lib/xts-aesni/tune")
OLD_NAMES = "CRYPT-LUKS?-{bare}-*.json"


class State(NamedTuple):
    """A volume's driver, and its tuned flags in each place that has any."""

    driver: str | None  # in a note, None for as long as we have not changed it
    live: tuple[str, ...]
    header: tuple[str, ...]
    crypttab: tuple[str, ...]  # or wherever else it is opened at boot


def path(volume: Volume) -> Path:
    """Its name may change, and a clone shares its UUID.  So a note goes by UUID and disk."""
    place = os.fsencode(f"{volume.disk.lasting_name} {volume.data_offset}")
    return NOTES / f"{volume.luks_uuid or 'plain'}@{hashlib.sha256(place).hexdigest()[:16]}.json"


def find(volume: Volume) -> Path | None:
    if path(volume).exists():
        return path(volume)
    # Version 1.1 did not note the disk.  Its note is this volume's, if no clone is in sight.
    old = [_by_name(volume)] if _by_name(volume).exists() else _with_uuid(volume, OLD_NAMES)
    return old[0] if len(old) == 1 and not _has_clone(volume) else None


def _has_clone(volume: Volume) -> bool:
    if not volume.luks_uuid:
        return False
    search = ("-c", "/dev/null", "-t", f"UUID={volume.luks_uuid}", "-o", "device")
    with waiting.awaiting("blkid to look for a clone"):
        nodes = system.run("blkid", *search, check=False).stdout.splitlines()
    # blkid does not see a volume whose header is detached.
    disks = {other.disk for other in volumes.every() if other.luks_uuid == volume.luks_uuid}
    disks.update(*(blocks.at(Path(node)) for node in nodes))
    return not disks <= {*volume.block.all_beneath()}


def mention_others(volume: Volume) -> None:
    for other in _with_uuid(volume, "{uuid}@*.json") + _with_uuid(volume, OLD_NAMES):
        output.note(
            f"{volume.name}: {other} is for a volume with its UUID, on another disk perhaps; "
            f"if that was this volume, and no clone, rename the note to {path(volume).name}"
        )


def read(note: Path, now: State) -> State:
    try:
        driver, *places = State(**json.loads(files.read(note, files.MIB, "a note")))
        known = all(isinstance(flags, list) and {*flags} == {*tuned(flags)} for flags in places)
    except (ValueError, TypeError, RecursionError):
        known = False
    if not known or not isinstance(driver, (str, type(None))):
        raise Error(f"{note} is damaged: remove it, and choose with --apply --flags")
    if "@" not in note.name:  # that flag was not tuned then, so it stays as it is
        places = [(*was, *({SUBMIT} & {*flags})) for was, flags in zip(places, now[1:])]
    return State(driver, *map(tuned, places))


def write(volume: Volume, state: State) -> None:
    former = find(volume)
    NOTES.mkdir(parents=True, exist_ok=True)
    files.write(path(volume), json.dumps(state._asdict()).encode(), replace=True)
    if former and former != path(volume):
        former.unlink()


def _with_uuid(volume: Volume, pattern: str) -> list[Path]:
    uuid = volume.luks_uuid
    return [*NOTES.glob(pattern.format(uuid=uuid, bare=uuid.replace("-", "")))] if uuid else []


def _by_name(volume: Volume) -> Path:
    """As version 1.1 named its notes."""
    return NOTES / f"{quote(os.fsencode(volume.uuid or volume.name), safe='')[:240]}.json"
