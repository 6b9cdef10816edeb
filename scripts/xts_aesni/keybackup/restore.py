# SPDX-License-Identifier: GPL-2.0-only
"""Give data that has lost its LUKS header a new one, unless it may be the wrong data."""

from __future__ import annotations

import itertools
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import Error
from ..kernel import storage
from ..luks import header, sources
from ..volumes import Volume
from . import named, new_header, overwrite, plaintext
from .document import Backup
from .scope import Origin, iv_of


@dataclass(frozen=True)
class Request:
    backup: Backup
    key: bytes = field(repr=False)
    device: Path
    plan: Origin
    key_file: str | None  # the new passphrase; None: ask for it
    format_options: Sequence[str]
    force: bool  # go on though the plaintext is not recognised


def plan(backup: Backup, offset: int) -> Origin:
    """Another program's backup names no volume."""
    if unfit := new_header.obstacle(backup.scope):
        raise Error(unfit)
    return (backup.origin or Origin(2, str(uuid.uuid4()), 0))._replace(offset=offset)


def detached(request: Request, path: Path) -> str | None:
    """Write the header to a new file.  Return what the plaintext is."""
    if storage.under(path.parent).is_on(request.device):
        raise Error(f"{path} would be inside the volume that it must open: name another place")
    with suppress(header.NotLuks, header.Unreadable):
        _old_header(request)
    content, _ = _recognise(request, _open_volumes(request))
    overwrite.keep(path, _header(request))
    storage.warn(path, request.device)
    return content


def in_place(request: Request, save: Path | None, replace: bool) -> tuple[str | None, Path]:
    """Write the header before the data.  Return what the plaintext is, and the undo copy."""
    device, offset, origin = request.device, request.plan.offset, request.backup.origin
    if not offset:
        raise Error("the data starts at sector 0, so its header was detached: give --header FILE")
    saved = save or _unused_name(device)
    place = storage.under(saved.parent)
    live = _open_volumes(request)
    with overwrite.claimed(device, bool(live)):
        judged = overwrite.read(device, new_header.METADATA)
        occupied, old_offset = _check_place(request, replace, _vouch(live))
        content, proved = _recognise(request, live)
        precious = occupied or (not proved and any(judged))
        # An overlay may lie on a disk, so we believe whoever names one.
        if precious and (place.in_ram if save else not place.lasts):
            raise Error(
                f"the only copy of what this overwrites would be in {saved.parent}, which may not "
                "outlast a reboot: give --save FILE on another disk, or --header FILE"
            )
        # Without proof of where the data starts, it may be anywhere that is claimed.
        others = () if proved else (origin.offset if origin else None, old_offset)
        data_at = min(start for start in (offset, *others) if start is not None)
        made = _header(request)
        with header.locked(device):
            if overwrite.read(device, len(judged)) != judged:
                raise Error(f"another program has written to the header on {device}: look again")
            overwrite.write(device, made, data_at, saved)
    if precious or place.is_on(device):
        storage.warn(saved, device)
    return content, saved


def _unused_name(device: Path) -> Path:
    """A second run must keep what the first one saved."""
    names = (Path(f"{device.name}.overwritten.{n}").absolute() for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _open_volumes(request: Request) -> list[Volume]:
    """Those on the device, which the new header must describe."""
    found, scope = named.opened_on(request.device), request.backup.scope
    for volume in found:
        main = volume.main
        layout = (main.offset, 8 * main.sector_size, iv_of(main.cipher))
        # One that is suspended cannot be read, and may have had its key wiped.
        is_it = (
            volume.luks_uuid == request.plan.uuid
            if volume.suspended
            else volume.has_key(request.key)
        )
        is_it &= len(volume.table) == 1  # no one key covers a reencryption
        if not is_it or layout != (request.plan.offset, scope.unit_bits, scope.iv):
            raise Error(
                f"{request.device} is in use as {volume.name}, which has another key or layout "
                "than this backup: check the device, the backup and the offset"
            )
    return found


def _vouch(live: list[Volume]) -> bool:
    """Whether one proves the key.  A plain mapping may have come from this very backup."""
    return any(volume.luks_uuid and not volume.suspended for volume in live)


def _check_place(request: Request, replace: bool, key_in_use: bool) -> tuple[bool, int | None]:
    """Refuse to overwrite what may be needed.  Return if there is such, and a header's offset."""
    device = request.device
    try:
        old = _old_header(request)
    except header.Unreadable as error:
        raise Error(f"I/O error in the header's place on {device}: {overwrite.DETACH}") from error
    except header.NotLuks:
        if (found := plaintext.other_content(device)) and not replace:
            raise Error(
                f"{device} holds {found}, which a header would overwrite: check the device, "
                "or give --header FILE, or --replace-header to lose that"
            ) from None
        return bool(found), None

    own = old.uuid == request.plan.uuid
    if own and not (old.has_key(request.key) or key_in_use or (replace and request.force)):
        raise Error(
            f"{device} has had a new key since this backup: export it again, or give "
            "--replace-header and --force, which lose that key and all that it encrypts"
        )
    if own and not replace:
        raise Error(
            f"{device} still has its LUKS header: if no passphrase opens it any more, "
            "give --replace-header, which drops its key slots and tokens"
        )
    if not replace:
        raise Error(
            f"{device} has the LUKS header of another volume, {old.uuid}: check the device, "
            "or give --replace-header, which loses that volume"
        )
    return True, old.offset


def _old_header(request: Request) -> header.Header:
    if (old := header.Header(request.device)).uuid == request.plan.uuid and old.reencrypting:
        raise Error(f"no one key covers {request.device}, since {header.REENCRYPTING}")
    return old


def _recognise(request: Request, live: list[Volume]) -> tuple[str | None, bool]:
    """What the plaintext is, and whether the key is proved."""
    device, offset = request.device, request.plan.offset
    content = plaintext.recognise(request.key, request.backup.scope, device, offset)
    proved = bool(content) or _vouch(live)
    if not proved and not request.force:
        raise Error(f"{plaintext.doubt(device, offset)}, or give --force")
    return content, proved


def _header(request: Request) -> bytes:
    if request.key_file is not None:
        passphrase = sources.key_file(request.key_file)
    else:
        passphrase = next(sources.ask(f"New passphrase for {request.device}: ", 1), b"")
        if passphrase and os.isatty(0) and next(sources.ask("Again: ", 1), b"") != passphrase:
            raise Error("the two passphrases differ, so nothing was written: try again")
    if not passphrase:
        raise Error("the new header needs a passphrase: type one, or give --key-file")
    scope = request.backup.scope
    return new_header.make(request.plan, scope, request.key, passphrase, request.format_options)
