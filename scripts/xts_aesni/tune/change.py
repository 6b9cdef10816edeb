# SPDX-License-Identifier: GPL-2.0-only
"""Work out the state that is wanted, and bring a volume from one state to another.

A note of what was there comes first, then the open volume, then its header.  Each step is whole or
not done at all, and --undo works after any of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import Error, Exit, explain
from ..kernel import drivers, module
from ..kernel.crypt_table import HIGH_PRIORITY
from ..luks import crypttab
from ..luks import flags as header_flags
from ..volumes import Volume, move
from . import note
from .note import State
from .setups import Setup, tuned


class Edit(NamedTuple):
    place: str
    line: str  # for the owner to put there


class Lasting(NamedTuple):
    edits: Sequence[Edit] = ()
    until_closed: Sequence[str] = ()  # the flags that nothing will set again
    may_return: Sequence[str] = ()  # those cleared, which came from we know not where
    in_header: Sequence[str] = ()  # those that it lacks now, and its header will set again


def state(volume: Volume, now: Setup) -> State:
    stored = header_flags.stored(volume.header) if volume.format == "LUKS2" else ()
    listed = [flag for entry in _entries(volume) for flag in _flags(entry.words)]
    return State(now.driver, now.flags, tuned(stored), tuned(listed))


def wanted(volume: Volume, now: State, new: Setup, exact: bool) -> State:
    """Unless `exact`, the header and crypttab keep their own view of a flag that stays as it is."""

    def changed(flags: Sequence[str]) -> tuple[str, ...]:
        moved = {*now.live} ^ {*new.flags}
        result = {*new.flags} if exact else {*flags} - moved | {*new.flags} & moved
        return tuned(result - ({*volume.forced_flags} - {*flags}))

    stored, listed = now.header, changed(now.crypttab)
    if _may_write_header(volume):
        stored = changed(now.header)
    if _may_write_header(volume) or not _entries(volume):  # crypttab adds to the header's flags
        listed = tuned({*listed} & {*now.crypttab})
    listed = tuned({*listed} - ({HIGH_PRIORITY} - {*now.crypttab}))
    return State(new.driver, new.flags, stored, listed)


def differ(now: State, new: State) -> bool:
    """In what is ours to change.  crypttab is the owner's."""
    return new._replace(crypttab=now.crypttab) != now


def apply(volume: Volume, now: State, new: State, dry_run: bool = False) -> None:
    """The note is of the state before the first change, and goes when that state comes back."""
    found = note.find(volume)
    first = note.read(found, now) if found else now._replace(driver=None)
    if new.driver != now.driver and not first.driver:
        first = first._replace(driver=now.driver)
    if new.header != now.header:
        header_flags.require_writable(volume.header)
    if dry_run:
        return _reload(volume, now, new, dry_run)
    note.write(volume, first)
    try:
        _reload(volume, now, new, dry_run)
    except (Error, OSError):
        if not found:
            note.path(volume).unlink()
        raise
    _store(volume, now, new, "it is changed only until it is closed, or --undo")
    if not differ(new, first._replace(driver=first.driver or new.driver)):
        note.path(volume).unlink()


def undo(volume: Volume, setup: Setup, dry_run: bool) -> tuple[Setup, Lasting] | None:
    """None if there is nothing to undo.  The note stays until every part is restored."""
    if not (found := note.find(volume)):
        note.mention_others(volume)
        return None
    old = note.read(found, now := state(volume, setup))
    driver, obstacle = now.driver, None
    try:
        if old.driver:
            side = "ours" if old.driver.startswith(module.NAME) else "stock"
            driver = move.destination(side, dry_run)  # a new kernel or CPU may lack that very one
            driver = next((d.name for d in drivers.registered() if d.name == old.driver), driver)
    except Error as error:
        obstacle = f"its driver is not restored, as {error}; repeat --undo, or remove {found}"
    old = old._replace(driver=driver, live=tuned([*old.live, *volume.forced_flags]))

    _reload(volume, now, old, dry_run)
    if old.header != now.header and volume.read_only:
        obstacle = "it is read-only: open it for writing; then repeat --undo, to restore its header"
    elif not dry_run:
        _store(volume, now, old, "repeat --undo later, to restore its header")
    elif old.header != now.header:
        header_flags.require_writable(volume.header)
    if obstacle:
        raise Error(obstacle, Exit.FINDING)
    if not dry_run:
        found.unlink()
    return Setup(str(driver), old.live), Lasting(lasting(volume, now, old).edits)


def lasting(volume: Volume, now: State, new: State) -> Lasting:
    """How the next open will differ from `new`, and what the owner can do about it."""
    edits = []
    for entry in _entries(volume):
        flags = tuned({*_flags(entry.words)} & {*new.crypttab} | {*new.crypttab} - {*now.crypttab})
        if flags != _flags(entry.words):
            others = [word for word in entry.words if not _flags([word])]
            spelt = [flag.replace("_", "-") for flag in flags]
            edits.append(Edit(entry.place, entry.line([*others, *spelt])))
    set_again = {*new.header, *new.crypttab, *volume.forced_flags}
    unexplained = {*now.live} - {*now.header, *now.crypttab}
    back = (tuned({*flags} - {*new.live}) for flags in (unexplained, new.header))
    return Lasting(edits, tuned({*new.live} - set_again), *back)


def _entries(volume: Volume) -> list[crypttab.Entry]:
    return [entry for entry in volume.opened_by if entry.start]


def _flags(options: Sequence[str]) -> tuple[str, ...]:
    return tuned(option.replace("-", "_") for option in options)


def _may_write_header(volume: Volume) -> bool:
    """Whoever opened a volume read-only wants its disk left alone."""
    return volume.format == "LUKS2" and not volume.read_only


def _reload(volume: Volume, now: State, new: State, dry_run: bool) -> None:
    if (new.driver, new.live) != (now.driver, now.live):
        move.move(volume, str(new.driver), new.live, dry_run)


def _store(volume: Volume, now: State, new: State, otherwise: str) -> None:
    try:
        if new.header != now.header and volume.format == "LUKS2":
            header_flags.store(volume.header, new.header)
    except (Error, OSError) as error:
        raise Error(f"{otherwise}: {explain(error)}") from error
