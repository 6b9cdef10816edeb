# SPDX-License-Identifier: GPL-2.0-only
"""Volumes whose cipher names one driver, so that they open only where it is loaded."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from .. import system, volumes
from ..errors import Error, explain
from ..kernel.crypt_table import names_driver
from ..luks import crypttab
from ..luks import header as luks_header
from ..luks.locate import identity
from . import Check, Result

PORTABLE = "aes-xts-plain64"
COPY = f"copy its data to a new volume that uses {PORTABLE}"


def check() -> Iterator[Check]:
    findings: list[Check] = []
    for source in _crypttab, _headers, _open_volumes:
        try:
            findings.extend(source())
        except Error as error:
            findings.append(Check("pinned", None, Result.UNKNOWN, str(error), "fix it, and retry"))
    yield from findings or [Check("pinned", None, Result.OK, "no volume is tied to a driver")]


def _finding(subject: str, where: str, cipher: str, remedy: str) -> Check:
    detail = f"{where} names {cipher}, which works only while that driver is loaded"
    return Check("pinned", subject, Result.PROBLEM, detail, remedy)


def _options(wanted: str) -> Iterator[tuple[str, str]]:
    """Each volume in crypttab that has the option, and the option's value."""
    for entry in crypttab.read():
        if value := entry.options.get(wanted):
            yield entry.name, value


def _ciphers(header: luks_header.Header) -> list[str]:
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


def _crypttab() -> Iterator[Check]:
    for name, cipher in _options("cipher"):
        if names_driver(cipher):
            remedy = f"write cipher={_portable(cipher)}, which reads the same data"
            yield _finding(name, str(crypttab.PATH), cipher, remedy)


def _headers() -> Iterator[Check]:
    # blkid exits with 2 when it finds nothing.
    found = system.run(
        "blkid", "-c", "/dev/null", "-t", "TYPE=crypto_LUKS", "-o", "device", check=False
    )
    detached = [path for _, path in _options("header")]
    for header in dict.fromkeys(found.stdout.splitlines() + detached):
        try:
            with luks_header.load(Path(header)) as loaded:
                ciphers, offset, version = _ciphers(loaded), loaded.offset, loaded.version
        except (Error, OSError) as error:
            cause = explain(error) if isinstance(error, OSError) else str(error)
            remedy = "make the header readable, and retry"
            yield Check("pinned", header, Result.UNKNOWN, cause, remedy)
            continue
        if cipher := next(filter(names_driver, ciphers), None):
            apart = identity(Path(header)) in (identity(Path(path)) for path in detached)
            remedy = _reencrypt(header, cipher, apart or not offset) if version == 2 else COPY
            yield _finding(header, "the LUKS header", cipher, remedy)


def _open_volumes() -> Iterator[Check]:
    for volume in volumes.every():
        if volume.main.pinned:
            remedy = f"change its header, or whatever opens it, to an algorithm such as {PORTABLE}"
            yield _finding(volume.name, "the open volume", volume.main.cipher, remedy)
