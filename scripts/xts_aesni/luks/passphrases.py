# SPDX-License-Identifier: GPL-2.0-only
"""Get a passphrase from wherever the user keeps it: a key file, a token, the terminal or a pipe."""

import argparse
import errno
import getpass
import os
import sys
from collections.abc import Iterator

from .. import output
from ..arguments import integer
from ..errors import Error
from . import cryptsetup

TRIES = 3
KEY_FILE_LIMIT = 8 << 20  # cryptsetup's


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "unlocking", "Only LUKS2 needs it.  By default: tokens, then a prompt or a line of input."
    )
    source = group.add_mutually_exclusive_group()
    source.add_argument(
        "-d",
        "--key-file",
        action="append",
        default=[],
        metavar="FILE",
        help="try this key file (- is standard input); may be repeated",
    )
    source.add_argument("--token-only", action="store_true", help="use tokens, and no passphrase")
    source.add_argument("--token-id", type=integer(0, 31), metavar="N", help="use this token alone")
    group.add_argument(
        "--keyfile-offset",
        type=integer(0, sys.maxsize),
        default=0,
        metavar="BYTES",
        help="skip so much of each key file",
    )
    group.add_argument(
        "--keyfile-size",
        type=integer(1, KEY_FILE_LIMIT),
        metavar="BYTES",
        help="read only so much of each key file",
    )
    group.add_argument(
        "--key-slot",
        type=integer(0, 31),
        default=cryptsetup.ANY,
        metavar="N",
        help="try passphrases and key files on this slot alone",
    )
    group.add_argument(
        "--header",
        action="append",
        default=[],
        metavar="FILE",
        help="a detached header; may be repeated",
    )


class Passphrases:
    """What the options offer, and the passphrases that have worked so far."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.headers: list[str] = args.header
        for path in self.headers:
            if not os.path.exists(path):
                raise Error(f"there is no header at {path}: check --header")
        self.slot: int = args.key_slot
        self.token: int = cryptsetup.ANY if args.token_id is None else args.token_id
        self.token_only: bool = args.token_only or args.token_id is not None
        self.files = [
            read_key(path, args.keyfile_offset, args.keyfile_size) for path in args.key_file
        ]
        self.known: list[bytes] = []

    def unlock(self, header: cryptsetup.Header, volume: str) -> None:
        if self.files:
            # cryptsetup takes every byte.  But an editor ends a typed passphrase with a new line.
            keys = dict.fromkeys([*self.files, *(key.rstrip(b"\r\n") for key in self.files)])
            if not any(self._fits(header, key) for key in keys):
                raise Error("the key file opens no key slot: check --key-file")
            return
        if self._by_token(header, volume):
            return
        if self.token_only:
            raise Error("no token opens it: connect the token, or use a passphrase")
        if any(self._fits(header, passphrase) for passphrase in self.known):
            return
        problem = "it needs a passphrase: run this on a terminal, or pass --key-file"
        for passphrase in _ask(f"Passphrase for {output.printable(volume)}: "):
            if self._fits(header, passphrase):
                self.known.append(passphrase)
                return
            problem = "wrong passphrase: run this again, or pass --key-file"
        raise Error(problem)

    def _fits(self, header: cryptsetup.Header, passphrase: bytes) -> bool:
        status = header.try_passphrase(passphrase, self.slot)
        if status == -errno.ENOENT:
            raise Error("it has no such key slot: list them with `cryptsetup luksDump`")
        if status < 0 and status != -errno.EPERM:
            cause = cryptsetup.complaint(status)
            raise Error(f"cannot unlock it ({cause}): see `cryptsetup luksDump`")
        return status >= 0

    def _by_token(self, header: cryptsetup.Header, volume: str) -> bool:
        status = header.try_token(self.token)
        if status == -errno.ENOANO:
            # One try only: a token locks itself after a few wrong PINs.
            if pin := next(_ask(f"Token PIN for {output.printable(volume)}: "), None):
                status = header.try_token(self.token, pin)
        return status >= 0


def read_key(path: str, offset: int, size: int | None) -> bytes:
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            if offset:
                file.seek(offset)
            key = file.read(size or KEY_FILE_LIMIT + 1)
    except OSError as error:
        raise Error(f"cannot read {path} ({error.strerror or error}): check --key-file") from error
    if len(key) > KEY_FILE_LIMIT:
        raise Error(f"{path} is over 8 MiB: check --key-file, or pass --keyfile-size")
    if len(key) < (size or 1):
        raise Error(f"{path} is {'too short' if key else 'empty'}: check --key-file")
    return key


def _ask(prompt: str) -> Iterator[bytes]:
    """A few tries on a terminal, or else one line of standard input."""
    if not os.isatty(0):
        if line := sys.stdin.buffer.readline(KEY_FILE_LIMIT):
            yield line.removesuffix(b"\n").removesuffix(b"\r")
        return
    for attempt in range(TRIES):
        try:
            yield os.fsencode(getpass.getpass(f"That did not fit. {prompt}" if attempt else prompt))
        except EOFError:
            return
        except UnicodeError:
            raise Error("what you typed is not in the locale's encoding: use --key-file") from None
