# SPDX-License-Identifier: GPL-2.0-only
"""The one way to unlock a LUKS volume: with what the options offer and what the system knows.

    unlocker = Unlocker(args)
    with unlocker.header_of(name) as header:
        unlocker.into_keyring(header)
"""

from __future__ import annotations

import argparse
import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ..arguments import integer
from ..errors import Error, Exit
from ..kernel import keyring, mapper
from . import crypttab, locate, sources
from .attempt import Attempt, Offer
from .header import Header

OPAL = (
    "it uses its drive's own encryption (--hw-opal), so libcryptsetup gives out dm-crypt's key "
    "only when opening it: close and reopen it instead"
)


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "unlocking",
        "By default: crypttab's keys, tokens and clevis, then a prompt or a line of input.",
    )

    def repeated(*names: str, metavar: str, help: str) -> None:
        text = f"{help}; may be repeated"
        group.add_argument(*names, action="append", default=[], metavar=metavar, help=text)

    def number(*names: str, most: int, metavar: str, help: str) -> None:
        group.add_argument(*names, type=integer(0, most), metavar=metavar, help=help)

    repeated("-d", "--key-file", metavar="FILE", help="try this key file (- is standard input)")
    number("--keyfile-offset", most=sys.maxsize, metavar="BYTES", help="skip so much of each")
    number("-l", "--keyfile-size", most=2**32 - 1, metavar="BYTES", help="read so much of each")
    repeated("--key-description", metavar="KEY", help="try the passphrase in this keyring key")
    repeated("--volume-key-keyring", metavar="KEY", help="try the volume key in this keyring key")
    repeated("--volume-key-file", metavar="FILE", help="try the volume key in this file")
    number("-S", "--key-slot", most=31, metavar="N", help="try this key slot alone")
    number("--token-id", most=31, metavar="N", help="try this token alone; implies --token-only")
    group.add_argument("--token-type", metavar="TYPE", help="try tokens of this type alone")
    group.add_argument(
        "--token-only", action="store_true", help="use neither crypttab's keys nor a prompt"
    )
    group.add_argument(
        "--run-keyscript", action="store_true", help="run the keyscript that crypttab names"
    )
    repeated("--header", metavar="FILE", help="a detached header")


class Unlocker:
    """One serves a whole command, so that a passphrase is asked for once."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._headers: list[str] = args.header
        for path in self._headers:
            if not os.path.exists(path):
                raise Error(f"there is no header at {path}: check --header")
        window = (args.keyfile_offset or 0, args.keyfile_size or 0)
        self._offer = Offer(
            passphrases=[sources.key_file(path, *window) for path in args.key_file]
            + [sources.from_keyring(name) for name in args.key_description],
            volume_keys=[sources.key_file(path) for path in args.volume_key_file]
            + [sources.from_keyring(name) for name in args.volume_key_keyring],
            slot=args.key_slot,
            token=args.token_id,
            token_type=args.token_type,
            token_only=args.token_only or args.token_id is not None,
            run_keyscript=args.run_keyscript,
        )
        keyring.clear_thread()
        self._found_for: dict[Header, tuple[str | None, Path]] = {}

    def header_of(self, name: str, writable: bool = False) -> AbstractContextManager[Header]:
        """The header of an open volume.  Any key that it unlocks is dropped as the block ends."""
        volume = mapper.query(name)
        if not volume or not any(target.type == "crypt" for target in volume.table):
            raise Error("it has been closed")
        if volume.uuid.startswith("CRYPT-LUKS2-OPAL-"):
            raise Error(OPAL, Exit.FINDING)
        device = locate.device_under(volume)
        detached = [*self._headers, *self._headers_in_crypttab(name, device)]
        return self._serving(locate.of_volume(volume, detached, writable), name, device)

    def header_on(self, device: Path) -> AbstractContextManager[Header]:
        """The header of a device or an image, which need not be open."""
        detached = self._headers or self._headers_in_crypttab(None, device)[:1]
        return self._serving(locate.of_device(device, detached), None, device)

    def into_keyring(self, header: Header) -> None:
        """Let this thread load a table that names the volume's key.  We never see the key."""
        if header.opal:
            raise Error(OPAL, Exit.FINDING)
        name, device = self._found_for[header]
        Attempt(header, name, self._entries(name, device, header.uuid), self._offer).run()

    def volume_key(self, header: Header) -> bytes:
        header.key = key = ctypes.create_string_buffer(max(header.key_bytes, 0))
        try:
            self.into_keyring(header)
        except Error as error:
            raise Error(f"cannot unlock {header.path}: {error}") from error
        finally:
            header.key = None
        return key.raw

    @contextmanager
    def _serving(
        self, finding: AbstractContextManager[Header], name: str | None, device: Path
    ) -> Iterator[Header]:
        with finding as header:
            self._found_for[header] = name, device
            try:
                yield header
            finally:
                del self._found_for[header]
                keyring.clear_thread()

    @functools.cached_property
    def _crypttab(self) -> dict[object, list[crypttab.Entry]]:
        """Each entry under its name, its UUID and its device."""
        index: dict[object, list[crypttab.Entry]] = {}
        for entry in crypttab.read():
            device = locate.identity(crypttab.device(entry.source))
            for key in (("name", entry.name), ("uuid", entry.uuid), ("device", device)):
                if key[1]:
                    index.setdefault(key, []).append(entry)
        return index

    def _entries(self, name: str | None, device: Path, uuid: str | None) -> list[crypttab.Entry]:
        """A volume may have been opened under another name than crypttab's."""
        keys = (("name", name), ("uuid", uuid), ("device", locate.identity(device)))
        found = {entry.line: entry for key in keys for entry in self._crypttab.get(key, [])}
        return list(found.values())

    def _headers_in_crypttab(self, name: str | None, device: Path) -> list[str]:
        entries = self._entries(name, device, None)
        return [entry.options["header"] for entry in entries if entry.options.get("header")]
