# SPDX-License-Identifier: GPL-2.0-only
"""The options by which a user helps to unlock volumes, and what they offer."""

from __future__ import annotations

import argparse
import os
import sys
from functools import cached_property

from ..arguments import integer
from ..errors import Error
from . import crypttab, sources


class Offer:
    """One serves a whole command, so that crypttab is read and a passphrase asked for once."""

    def __init__(self, args: argparse.Namespace | None = None) -> None:
        self._given = args
        self.may_mount = args is not None  # to find a header; a verb that only looks does not
        self.headers: list[str] = args.header if args else []
        self.boot = crypttab.Boot()
        self.passphrases: list[bytes] = []
        self.volume_keys: list[bytes] = []
        self.typed: list[bytes] = []  # and found to fit some volume
        for path in self.headers:
            if not os.path.exists(path):
                raise Error(f"there is no header at {path}: check --header")

    @cached_property
    def args(self) -> argparse.Namespace:
        if self._given:
            return self._given
        add_options(parser := argparse.ArgumentParser())
        return parser.parse_args([])

    def read_keys(self) -> None:
        """Those that the options name.  A verb with nothing to change never comes to this."""
        if not (self.passphrases or self.volume_keys):
            args = self.args
            window = (args.keyfile_offset or 0, args.keyfile_size or 0)
            passphrases = [sources.key_file(path, *window) for path in args.key_file]
            passphrases += map(sources.from_keyring, args.key_description)
            volume_keys = [sources.key_file(path) for path in args.volume_key_file]
            volume_keys += map(sources.from_keyring, args.volume_key_keyring)
            self.passphrases, self.volume_keys = passphrases, volume_keys


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "unlocking",
        "By default: the keys used at boot, tokens and clevis, then a prompt or a line of input.",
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
