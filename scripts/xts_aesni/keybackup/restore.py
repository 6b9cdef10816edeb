# SPDX-License-Identifier: GPL-2.0-only
"""Give data that has lost its LUKS header a new one, unless it may be the wrong data."""

from __future__ import annotations

import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import Error
from ..luks import header, sources
from . import new_header, overwrite, plaintext, whereabouts
from .document import Backup
from .new_header import Plan


@dataclass(frozen=True)
class Request:
    backup: Backup
    key: bytes = field(repr=False)
    device: Path
    plan: Plan
    key_file: str | None  # the new passphrase; None: ask for it
    format_options: Sequence[str]
    force: bool  # go on though the plaintext is not recognised


def plan(backup: Backup, offset: int) -> Plan:
    """Another program's backup names no volume."""
    new_header.require_fit(backup.scope, offset)
    return Plan(backup.version or 2, backup.uuid or str(uuid.uuid4()), offset)


def detached(request: Request, path: Path) -> str | None:
    """Write the header to a new file.  Return what the plaintext is."""
    if whereabouts.is_inside(path, request.device):
        raise Error(f"{path} would be inside the volume that it must open: name another place")
    with suppress(header.NotLuks, header.Unreadable), header.load(request.device) as old:
        _refuse_reencryption(request, old)
    content = _recognise(request)
    overwrite.keep(path, _header(request))
    return content


def in_place(request: Request, saved: Path, replace: bool) -> str | None:
    """Write the header before the data.  Return what the plaintext is."""
    device, offset = request.device, request.plan.offset
    if not offset:
        raise Error("the data starts at sector 0, so its header was detached: give --header FILE")
    with overwrite.claimed(device, request.plan) as disk:
        starts = [offset, request.backup.offset, _check_place(request, replace)]
        content = _recognise(request)
        # Unless the plaintext shows where the data starts, it may be anywhere that is claimed.
        data_at = offset if content else min(n for n in starts if n is not None)
        overwrite.write(disk, _header(request), data_at, saved)
    whereabouts.note_if_inside(saved, device)
    return content


def _check_place(request: Request, replace: bool) -> int | None:
    """Refuse to overwrite what may still be needed.  Return an old header's offset."""
    device = request.device
    try:
        with suppress(header.NotLuks), header.load(device) as old:
            _refuse_reencryption(request, old)
            superseded = old.uuid == request.plan.uuid and not old.has_key(request.key)
            if superseded and not (replace and request.force):
                raise Error(
                    f"{device} has had a new key since this backup: export it again, or give "
                    "--replace-header and --force, which lose that key and all that it encrypts"
                )
            if not replace:
                raise Error(_has_header(device, old.uuid, request.plan.uuid))
            return old.offset
    except header.Unreadable as error:
        raise Error(f"I/O error in the header's place on {device}: {overwrite.DETACH}") from error
    if not replace and (found := plaintext.signature(device)) not in (None, "crypto_LUKS"):
        raise Error(
            f"{device} holds {found}, which a header would overwrite: check the device, "
            "or give --header FILE, or --replace-header to lose that"
        )
    return None


def _refuse_reencryption(request: Request, old: header.Header) -> None:
    if old.uuid == request.plan.uuid and old.reencrypting:
        raise Error(f"no one key covers {request.device}, since {header.REENCRYPTING}")


def _has_header(device: Path, found: str, wanted: str) -> str:
    if found == wanted:
        return (
            f"{device} still has its LUKS header: if no passphrase opens it any more, "
            "give --replace-header, which drops its key slots and tokens"
        )
    return (
        f"{device} has the LUKS header of another volume, {found}: check the device, "
        "or give --replace-header, which loses that volume"
    )


def _recognise(request: Request) -> str | None:
    device, offset = request.device, request.plan.offset
    content = plaintext.recognise(request.key, request.backup.scope, device, offset)
    if not content and not request.force:
        raise Error(f"{plaintext.doubt(device, offset)}, or give --force")
    return content


def _header(request: Request) -> bytes:
    if request.key_file is None:
        passphrase = _ask(request.device)
    else:
        passphrase = sources.key_file(request.key_file)
    if not passphrase:
        raise Error("the new header needs a passphrase: type one, or give --key-file")
    return new_header.make(request.plan, request.key, passphrase, request.format_options)


def _ask(device: Path) -> bytes:
    passphrase = next(sources.ask(f"New passphrase for {device}: ", 1), b"")
    if passphrase and os.isatty(0) and next(sources.ask("Again: ", 1), b"") != passphrase:
        raise Error("the two passphrases differ, so nothing was written: try again")
    return passphrase
