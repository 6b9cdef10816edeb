# SPDX-License-Identifier: GPL-2.0-only
"""Volumes whose cipher names one driver, so that they open only where it is loaded."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from ..kernel.crypt_table import names_driver
from ..luks.crypttab import identity
from ..luks.header import Header
from ..volumes.volume import Volume
from . import OK, PROBLEM, UNKNOWN, Check
from .headers import Headers

PORTABLE = "aes-xts-plain64"
COPY = f"copy its data to a new volume that uses {PORTABLE}"


def check(headers: Headers, opened: list[Volume]) -> Iterator[Check]:
    findings = [*_crypttab(headers), *_headers(headers), *_open_volumes(opened)]
    yield from findings or [Check("pinned", None, OK, "no volume is tied to a driver")]


def _finding(subject: str, where: str, cipher: str, remedy: str) -> Check:
    detail = f"{where} names {cipher}, which works only while that driver is loaded"
    return Check("pinned", subject, PROBLEM, detail, remedy)


def _ciphers(header: Header) -> list[str]:
    """The data's, and the key slots'."""
    areas = [slot["area"] for slot in header.metadata.get("keyslots", {}).values()]
    parts = [*header.metadata.get("segments", {}).values(), *areas]
    return [part["encryption"] for part in parts if "encryption" in part] or [header.cipher]


def _portable(cipher: str) -> str:
    """One that reads the same data."""
    return f"aes-xts-{cipher.rpartition('-')[2]}"


def _reencrypt(header: str, cipher: str, detached: bool) -> str:
    """A new key would cost the tokens their slots, or all the data if `detached` is wrong."""
    target = f"--header {shlex.quote(header)} DEVICE" if detached else shlex.quote(header)
    command = f"cryptsetup reencrypt --keep-key --cipher {shlex.quote(_portable(cipher))} {target}"
    return f"back up the data, read 'Pinned volumes' in install.md, and run: sudo {command}"


def _crypttab(headers: Headers) -> Iterator[Check]:
    for entry, cipher in headers.option("cipher"):
        if names_driver(cipher):
            remedy = f"write cipher={_portable(cipher)}, which reads the same data"
            yield _finding(entry.name, entry.place, cipher, remedy)


def _headers(headers: Headers) -> Iterator[Check]:
    for place, cause in headers.unreadable.items():
        yield Check("pinned", place, UNKNOWN, cause, "make the header readable, and retry")
    detached = [identity(Path(path)) for _, path in headers.option("header")]
    for header in headers.found:
        if cipher := next(filter(names_driver, _ciphers(header)), None):
            apart = identity(header.path) in detached or not header.offset
            remedy = _reencrypt(str(header.path), cipher, apart) if header.version == 2 else COPY
            yield _finding(str(header.path), "the LUKS header", cipher, remedy)


def _open_volumes(opened: list[Volume]) -> Iterator[Check]:
    for volume in opened:
        if names_driver(volume.main.cipher):
            remedy = f"change its header, or whatever opens it, to an algorithm such as {PORTABLE}"
            yield _finding(volume.name, "the open volume", volume.main.cipher, remedy)
