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


def _crypttab() -> Iterator[Check]:
    for name, cipher in _options("cipher"):
        if names_driver(cipher):
            remedy = f"write cipher=aes-xts-{cipher.rpartition('-')[2]}, which reads the same data"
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
                ciphers, offset = _ciphers(loaded), loaded.offset
        except (Error, OSError) as error:
            cause = explain(error) if isinstance(error, OSError) else str(error)
            remedy = "make the header readable, and retry"
            yield Check("pinned", header, Result.UNKNOWN, cause, remedy)
            continue
        if cipher := next(filter(names_driver, ciphers), None):
            target = shlex.quote(header)
            # Given as the device, a detached header would lose its key.
            if not offset or identity(Path(header)) in (identity(Path(path)) for path in detached):
                target = f"--header {target} DEVICE"
            remedy = f"back it up, then run: sudo cryptsetup reencrypt --cipher {PORTABLE} {target}"
            yield _finding(header, "the LUKS header", cipher, remedy)


def _open_volumes() -> Iterator[Check]:
    for volume in volumes.every():
        if volume.main.pinned:
            remedy = f"change its header, or whatever opens it, to an algorithm such as {PORTABLE}"
            yield _finding(volume.name, "the open volume", volume.main.cipher, remedy)
