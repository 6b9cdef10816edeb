# SPDX-License-Identifier: GPL-2.0-only
"""Make a change, make it last, and take it back.

A note of what was there comes first, then the open volume, then its header.  Each step is whole or
not done at all, and --undo works after any of them.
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
from ..errors import Error, explain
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


def apply(
    volume: Volume, now: Setup, new: Setup, unlocker: Unlocker, *, exact: bool, dry_run: bool
) -> Lasting:
    """Unless `exact`, the header and crypttab keep their own view of a flag that stays as it is."""

    def changed(flags: Sequence[str]) -> Sequence[str]:
        moved = {*now.flags} ^ {*new.flags}
        return new.flags if exact else tuned({*flags} - moved | {*new.flags} & moved)

    in_header, in_crypttab = _header_flags(volume, unlocker), _crypttab_flags(volume)
    for_header, for_crypttab = in_header, changed(in_crypttab)
    if _may_write_header(volume):  # crypttab adds to the header's flags, so it need only lose some
        for_header = changed(in_header)
        for_crypttab = [flag for flag in for_crypttab if flag in in_crypttab]
    for_crypttab = [flag for flag in for_crypttab if flag != HIGH_PRIORITY and _entry(volume)]
    fleeting = [flag for flag in new.flags if flag not in (*for_header, *for_crypttab)]

    _store(volume, for_header, unlocker, dry_run=True)
    # --undo goes back to before the first change.
    note = _note_of(volume)
    before = _read_note(note) if note else Before(None, now.flags, in_header, in_crypttab)
    if new.driver != now.driver and not before.driver:
        before = before._replace(driver=now.driver)
    if not dry_run:
        _write_note(note or _path(volume), before)
    try:
        if new != now:
            move.move(volume, new.driver, unlocker, new.all_flags(volume), dry_run)
    except Error:
        if not note:
            _path(volume).unlink(missing_ok=True)
        raise
    try:
        _store(volume, for_header, unlocker, dry_run)
    except (Error, OSError) as error:
        cause = explain(error) if isinstance(error, OSError) else error
        raise Error(f"it is changed only until it is closed, or --undo: {cause}") from error
    return Lasting(_crypttab_line(volume, for_crypttab), fleeting)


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

    _store(volume, before.header, unlocker, dry_run=True)
    if old != now:
        move.move(volume, old.driver, unlocker, old.all_flags(volume), dry_run)
    if not dry_run:
        _store(volume, before.header, unlocker)
        note.unlink()
    return old, Lasting(_crypttab_line(volume, before.crypttab))


def _header_flags(volume: Volume, unlocker: Unlocker) -> Sequence[str]:
    if volume.format != "LUKS2":
        return []
    with unlocker.header_of(volume.name) as header:
        return header_flags.stored(header)


def _may_write_header(volume: Volume) -> bool:
    """Whoever opened a volume read-only wants its disk left alone."""
    return volume.format == "LUKS2" and not volume.read_only


def _store(volume: Volume, flags: Sequence[str], unlocker: Unlocker, dry_run: bool = False) -> None:
    if _may_write_header(volume) and {*flags} != {*_header_flags(volume, unlocker)}:
        with unlocker.header_of(volume.name, writable=not dry_run) as header:
            header_flags.store(header, flags, dry_run)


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
    files.write(note, json.dumps(before._asdict()).encode(), replace=True)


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
