# SPDX-License-Identifier: GPL-2.0-only
"""Make a change, make it last, and take it back.

A note of what was there comes first, then the header, then the open volume.  Each step is whole or
not done at all, and after any of them both --apply and --undo finish the job.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from .. import files, volumes
from ..errors import Error
from ..kernel import drivers
from ..luks import crypttab
from ..luks import flags as header_flags
from ..luks.unlock import Unlocker
from ..volumes import Volume, move
from .setups import HIGH_PRIORITY, Setup, tuned

NOTES = Path("/var/lib/xts-aesni/tune")
LUKS_UUID = re.compile(r"CRYPT-LUKS\d-([0-9a-f]{32})-")


class Before(NamedTuple):
    """A volume's driver, and its tuned flags in each place that has any."""

    driver: str | None  # None for as long as we have not changed it
    live: Sequence[str]
    header: Sequence[str]
    crypttab: Sequence[str]


class Lasting(NamedTuple):
    crypttab_line: str | None = None  # for the owner to put there
    until_closed: Sequence[str] = ()  # the flags that nothing will set again


def apply(volume: Volume, now: Setup, new: Setup, unlocker: Unlocker, dry_run: bool) -> Lasting:
    in_header = _header_flags(volume, unlocker)
    has_header = volume.format == "LUKS2"
    in_crypttab = _crypttab_flags(volume)
    if has_header:  # crypttab adds to the header's flags, so it need only lose some
        line = _crypttab_line(volume, [flag for flag in in_crypttab if flag in new.flags])
    else:
        line = _crypttab_line(volume, [flag for flag in new.flags if flag != HIGH_PRIORITY])
    if dry_run:
        return Lasting(line)

    # --undo goes back to before the first change.
    note = _note_of(volume)
    before = _read_note(note) if note else Before(None, now.flags, in_header, in_crypttab)
    if new.driver != now.driver and not before.driver:
        before = before._replace(driver=now.driver)
    _write_note(note or _path(volume), before)
    try:
        _store(volume, new.flags, unlocker)
        if new != now:
            move.move(volume, new.driver, unlocker, new.all_flags(volume))
    except Error:
        if volumes.read(volume.name) == volume:
            _store(volume, in_header, unlocker)
            if not note:
                _path(volume).unlink()
        raise

    lasting = _header_flags(volume, unlocker)
    if not has_header and (line or _entry(volume)):
        lasting = [flag for flag in new.flags if flag != HIGH_PRIORITY]
    return Lasting(line, [flag for flag in new.flags if flag not in lasting])


def undo(
    volume: Volume, now: Setup, unlocker: Unlocker, dry_run: bool
) -> tuple[Setup, Lasting] | None:
    """None if there is nothing to undo."""
    if not (note := _note_of(volume)):
        return None
    before = _read_note(note)
    old = Setup(before.driver or now.driver, tuned(before.live))
    if not any(driver.name == old.driver for driver in drivers.registered()):
        old = old._replace(driver=drivers.stock().name)  # a new kernel may have others

    _header_flags(volume, unlocker)  # if that cannot be found, change nothing
    if old != now:
        move.move(volume, old.driver, unlocker, old.all_flags(volume), dry_run)
    if not dry_run:
        _store(volume, before.header, unlocker)
        note.unlink()
    return old, Lasting(_crypttab_line(volume, before.crypttab))


def _header_flags(volume: Volume, unlocker: Unlocker) -> list[str]:
    if volume.format != "LUKS2":
        return []
    with unlocker.header_of(volume.name) as header:
        return header_flags.stored(header)


def _store(volume: Volume, flags: Sequence[str], unlocker: Unlocker) -> None:
    if volume.format == "LUKS2":
        with unlocker.header_of(volume.name, writable=True) as header:
            header_flags.store(header, flags)


def _path(volume: Volume) -> Path:
    return NOTES / f"{quote(os.fsencode(volume.uuid or volume.name), safe='')[:240]}.json"


def _note_of(volume: Volume) -> Path | None:
    """A LUKS volume may have had another name then.  Two clones may share a UUID."""
    if _path(volume).exists():
        return _path(volume)
    if luks := LUKS_UUID.match(volume.uuid):
        notes = {*NOTES.glob(f"{luks[0]}*.json")}
        if notes and len(notes := notes - {*map(_path, volumes.every())}) == 1:
            return notes.pop()
    return None


def _read_note(note: Path) -> Before:
    try:
        return Before(**json.loads(note.read_bytes()))
    except (ValueError, TypeError) as error:
        raise Error(f"{note} is damaged: remove it, and choose with --apply --flags") from error


def _write_note(note: Path, before: Before) -> None:
    NOTES.mkdir(parents=True, exist_ok=True)
    draft = note.with_suffix(".new")
    draft.unlink(missing_ok=True)
    with files.create(draft) as file:
        file.write(json.dumps(before._asdict()).encode())
    draft.replace(note)
    folder = os.open(NOTES, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _entry(volume: Volume) -> crypttab.Entry | None:
    entries = crypttab.read()
    named = [entry for entry in entries if entry.name == volume.name]
    same = [e for e in entries if e.uuid and f"-{e.uuid.replace('-', '')}-" in volume.uuid]
    return next(iter(named + same), None)


def _crypttab_flags(volume: Volume) -> tuple[str, ...]:
    entry = _entry(volume)
    return tuned(option.replace("-", "_") for option in (entry.options if entry else ()))


def _crypttab_line(volume: Volume, flags: Sequence[str]) -> str | None:
    """Its line, with just these of the tuned flags.  None if it is so already, or there is none."""
    entry = _entry(volume)
    if not entry or tuned(flags) == _crypttab_flags(volume):
        return None
    name, source, key, old = [*re.split(r"[ \t]+", entry.line), "none", "none"][:4]
    options = [] if old in ("none", "-") else re.findall(r"(?:\\.|[^,])+", old)
    options = [option for option in options if not tuned([option.replace("-", "_")])]
    options += [flag.replace("_", "-") for flag in flags]
    return f"{name} {source} {key} {','.join(options)}".rstrip()
