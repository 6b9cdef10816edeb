# SPDX-License-Identifier: GPL-2.0-only
"""Try every means of unlocking one header: first the silent ones, and last those that ask."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import files, memory, output
from ..errors import Error, Exit
from ..kernel import waiting
from . import library, sources
from .crypttab import Entry
from .header import Header, Slot, Unreadable
from .unlock import Offer

KEY_FOLDERS = (Path("/etc/cryptsetup-keys.d"), Path("/run/cryptsetup-keys.d"))
BY_HAND = ("systemd-fido2", "systemd-pkcs11")  # tokens that may want a touch
TRIES = 3
SPARE_MEMORY = 32 * files.MIB


class MustAsk(Exception):
    """Only a person can help now."""


class Attempt:
    def __init__(self, header: Header, name: str, entries: Sequence[Entry], offer: Offer) -> None:
        self.header, self.name, self.offer, self.args = header, name, offer, offer.args
        self.token_only = self.args.token_only or self.args.token_id is not None
        self.entries = [] if self.token_only else entries
        self.title = output.printable(name or str(header.path))
        self.setbacks: list[str] = []  # why a means failed, in case all do
        self.passed_over: list[Slot] = []
        self.needing_pin: list[int] = []
        self.asked = self.tried_alone = False

    def run(self, may_ask: bool) -> None:
        if self.args.key_slot is not None and not self._chosen():
            raise Error("it has no such key slot: list them with `cryptsetup luksDump`")
        if not self.tried_alone and any(self._alone()):
            return
        self.tried_alone = True
        if not may_ask:
            raise MustAsk
        if not any(self._with_a_person()):
            raise self._failure()

    def _try(self, means: Callable[..., bool], *args: Any) -> bool:
        try:
            return means(*args)
        except Error as error:
            self.setbacks.append(str(error))
            return False

    def _alone(self) -> Iterator[bool]:
        """Whether each means unlocked it.  None is tried until it is asked for."""
        for key in self.offer.volume_keys:
            yield self.header.try_volume_key(key) >= 0
        for entry in self.entries:
            if "link-volume-key" in entry.options:
                yield self._try(self._by_linked_key, entry.options["link-volume-key"])

        # A key that belongs to this volume comes before those that are offered to all.
        for entry in self.entries:
            if entry.key and "keyscript" not in entry.options:
                yield self._try(self._by_key_file, entry.key, entry)
        names: dict[str, Entry | None] = {} if self.token_only else {self.name: None}
        for name, listed in (names | {entry.name: entry for entry in self.entries}).items():
            for folder in KEY_FOLDERS:
                if name and os.path.exists(path := f"{folder}/{name}.key"):
                    yield self._try(self._by_key_file, path, listed)
        yield from map(self._by_passphrase, self.offer.passphrases)

        yield from self._tokens(by_hand=False)
        for slot in self._chosen():
            if jwe := sources.clevis_in_luks1(self.header, slot.number):
                yield self._try(self._by_clevis, jwe, [slot])
        if not self.token_only and (osd := sources.ceph_osd(self.name)):
            yield self._try(lambda: self._must_fit("Ceph's key", sources.ceph(osd), None))
        for entry in self.entries:
            if entry.options.get("try-empty-password", "no") in ("", "1", "yes", "true", "on"):
                yield self._by_passphrase(b"")
            if "keyscript" in entry.options:
                yield self._try(self._by_keyscript, entry)

    def _with_a_person(self) -> Iterator[bool]:
        yield from self._tokens(by_hand=True)
        if self.offer.passphrases or self.offer.volume_keys:
            return  # whoever gives a key is running a script, which cannot answer
        yield from map(self._by_passphrase, self.offer.typed)
        for number in self.needing_pin:
            yield self._try(self._by_pin, number)
        if not self.token_only:
            yield self._try(self._by_asking)

    def _tokens(self, by_hand: bool) -> Iterator[bool]:
        for number, token in self.header.tokens().items():
            chosen = self.args.token_id in (None, number)
            if chosen and self.args.token_type in (None, token["type"]):
                if (token["type"] in BY_HAND) == by_hand:
                    yield self._try(self._by_token, number, token)

    def _by_linked_key(self, name: str) -> bool:
        return self.header.try_volume_key(sources.from_keyring(name)) >= 0

    def _by_key_file(self, place: str, entry: Entry | None) -> bool:
        window = (_number(entry, "keyfile-offset") or 0, _number(entry, "keyfile-size") or 0)
        with sources.reachable(place) as path:
            key = sources.key_file(path, *window, entry.name if entry else self.name)
        return self._must_fit(place, key, entry)

    def _by_keyscript(self, entry: Entry) -> bool:
        if not self.args.run_keyscript:
            raise Error("crypttab names a keyscript, which needs --run-keyscript")
        return self._must_fit("its keyscript's key", sources.keyscript(entry), entry)

    def _by_clevis(self, jwe: str, slots: Sequence[Slot]) -> bool:
        return self._by_passphrase(sources.from_program("clevis", "decrypt", stdin=jwe), slots)

    def _by_token(self, number: int, token: dict[str, Any]) -> bool:
        assigned = [slot for slot in self.header.slots if str(slot.number) in token["keyslots"]]
        slots = self._chosen([slot.number for slot in assigned], self.args.token_id is not None)
        # The library picks among a token's slots by itself, so every one must fit in memory.
        if not slots or not all(map(self._usable, assigned)):
            return False
        if token["type"] == "clevis":
            return self._by_clevis(sources.clevis_token(token), slots)
        status = self._ask_token(number)
        if status == -errno.ENOANO:
            self.needing_pin.append(number)
            raise Error(f"token {number} needs a PIN")
        if status < 0 and token["type"] != "systemd-recovery":  # which only labels a passphrase
            raise Error(f"token {number}, {token['type']}, gave no key")
        return status >= 0

    def _by_pin(self, token: int) -> bool:
        # One try only: a token locks itself after a few wrong PINs.
        pin = next(sources.ask(f"Token PIN for {self.title}: ", 1), b"").removesuffix(b"\r")
        return bool(pin) and self._ask_token(token, pin) >= 0

    def _ask_token(self, number: int, pin: bytes | None = None) -> int:
        if (kind := self.header.tokens()[number]["type"]) == "luks2-keyring":
            return self.header.try_token(number, pin)  # it waits for nothing, but Argon2 takes time
        with waiting.awaiting(f"token {number} of {self.title} ({kind})", sources.SECONDS):
            return self.header.try_token(number, pin)

    def _by_asking(self) -> bool:
        if any(map(self._usable, self._chosen())):
            for passphrase in sources.ask(f"Passphrase for {self.title}: ", TRIES):
                self.asked = True
                if self._by_passphrase(passphrase):
                    self.offer.typed.append(passphrase)
                    return True
        return False

    def _must_fit(self, what: str, key: bytes, entry: Entry | None) -> bool:
        number = _number(entry, "key-slot", "keyslot")
        if not self._by_passphrase(key, None if number is None else self._chosen([number], True)):
            raise Error(f"{what} does not fit")
        return True

    def _by_passphrase(self, passphrase: bytes, slots: Sequence[Slot] | None = None) -> bool:
        # cryptsetup takes every byte.  But an editor ends a typed passphrase with a new line.
        for spelling in dict.fromkeys((passphrase, passphrase.rstrip(b"\r\n"))):
            for slot in filter(self._usable, self._chosen() if slots is None else slots):
                if (status := self.header.try_passphrase(spelling, slot.number)) >= 0:
                    return True
                if status != -errno.EPERM:
                    self.setbacks.append(f"key slot {slot.number}: {library.complaint(status)}")
        return False

    def _chosen(self, numbers: Sequence[int] | None = None, by_number: bool = False) -> list[Slot]:
        """Of these slots or of all, those that --key-slot and their own priority allow."""
        return [
            slot
            for slot in self.header.slots
            if (numbers is None or slot.number in numbers)
            and self.args.key_slot in (None, slot.number)
            and (slot.priority or by_number or self.args.key_slot is not None)
        ]

    def _usable(self, slot: Slot) -> bool:
        """Argon2 touches all that it asks for, and the kernel would kill something to find it."""
        if not slot.readable or (slot.memory and slot.memory + SPARE_MEMORY > memory.available()):
            self.passed_over.append(slot)
            return False
        return True

    def _failure(self) -> Error:
        why = f" ({'; '.join(dict.fromkeys(self.setbacks))})" if self.setbacks else ""
        if not all(slot.readable for slot in self.passed_over):
            return Unreadable(self.header.path)
        if slot := min(self.passed_over, key=lambda slot: slot.memory, default=None):
            need, free = (slot.memory + SPARE_MEMORY) // files.MIB, memory.available() // files.MIB
            return Error(
                f"key slot {slot.number} needs {need} MiB of memory, and only {free} MiB are "
                f"free{why}: free some, or use another key slot",
                Exit.FINDING,
            )
        if self.offer.passphrases:
            return Error(f"the key file opens no key slot{why}: check --key-file")
        if self.offer.volume_keys:
            return Error(f"the volume key is not this volume's{why}: check which one you gave")
        if self.token_only:
            return Error(f"no token opens it{why}: connect the token, or use a passphrase")
        if self.asked:
            return Error(f"wrong passphrase{why}: run this again, or pass --key-file")
        return Error(f"it needs a passphrase{why}: run this on a terminal, or pass --key-file")


def _number(entry: Entry | None, *names: str) -> int | None:
    for name in names:
        if entry and name in entry.options:
            if not re.fullmatch(r"[0-9]{1,18}", text := entry.options[name]):
                raise Error(f"crypttab's {name}={text} is not a number")
            return int(text)
    return None
