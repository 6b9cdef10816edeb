# SPDX-License-Identifier: GPL-2.0-only
"""Try every means of unlocking one header: first the silent ones, and last those that ask."""

from __future__ import annotations

import errno
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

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

Means = Callable[[], bool]


class MustAsk(Exception):
    """Only a person can help now."""


class Attempt:
    def __init__(self, header: Header, name: str, entries: Sequence[Entry], offer: Offer) -> None:
        self.header, self.name, self.entries, self.offer = header, name, entries, offer
        self.title = output.printable(name or str(header.path))
        self.slots = {slot.number: slot for slot in header.slots()}
        self.setbacks: list[str] = []  # why a means failed, in case all do
        self.too_large: dict[int, int] = {}  # key slot: bytes that were free
        self.needing_pin: list[int] = []
        self.asked = self.tried_alone = False

    def run(self, may_ask: bool) -> None:
        if self.offer.slot not in (None, *self.slots):
            raise Error("it has no such key slot: list them with `cryptsetup luksDump`")
        if not self.tried_alone and self._any(self._means()):
            return
        self.tried_alone = True
        if not may_ask:
            raise MustAsk
        if not self._any(self._questions()):
            raise self._failure()

    def _any(self, all_means: Iterator[Means]) -> bool:
        for means in all_means:
            try:
                if means():
                    return True
            except Unreadable:
                raise
            except Error as error:
                self.setbacks.append(str(error))
        return False

    def _means(self) -> Iterator[Means]:
        offer = self.offer
        entries = [] if offer.token_only else self.entries
        for key in offer.volume_keys:
            yield partial(self._by_volume_key, key)
        for entry in entries:
            if "link-volume-key" in entry.options:
                yield partial(self._by_linked_key, entry)

        # A key that belongs to this volume comes before those that are offered to all.
        for entry in entries:
            if entry.key and "keyscript" not in entry.options:
                yield partial(self._by_key_file, entry.key, entry)
        if not offer.token_only:
            names: dict[str, Entry | None] = {self.name: None}
            for name, listed in (names | {entry.name: entry for entry in entries}).items():
                for folder in KEY_FOLDERS:
                    if name and os.path.exists(path := f"{folder}/{name}.key"):
                        yield partial(self._by_key_file, path, listed)
        for passphrase in offer.passphrases:
            yield partial(self._by_passphrase, passphrase)

        yield from self._tokens(by_hand=False)
        if self.header.version == 1:
            yield self._by_clevis_in_luks1
        for entry in entries:
            if entry.options.get("try-empty-password", "no") in ("", "1", "yes", "true", "on"):
                yield partial(self._by_passphrase, b"")
            if "keyscript" in entry.options:
                yield partial(self._by_keyscript, entry)

    def _tokens(self, by_hand: bool) -> Iterator[Means]:
        for number, token in self.header.tokens().items():
            chosen = self.offer.token in (None, number)
            if chosen and self.offer.token_type in (None, token["type"]):
                if (token["type"] in BY_HAND) == by_hand:
                    yield partial(self._by_token, number)

    def _questions(self) -> Iterator[Means]:
        yield from self._tokens(by_hand=True)
        if self.offer.passphrases or self.offer.volume_keys:
            return  # whoever gives a key is running a script, which cannot answer
        for passphrase in self.offer.typed:
            yield partial(self._by_passphrase, passphrase)
        for number in self.needing_pin:
            yield partial(self._by_pin, number)
        if not self.offer.token_only:
            yield self._by_asking

    def _by_volume_key(self, key: bytes) -> bool:
        return self.header.try_volume_key(key) >= 0

    def _by_linked_key(self, entry: Entry) -> bool:
        return self._by_volume_key(sources.from_keyring(entry.options["link-volume-key"]))

    def _by_key_file(self, place: str, entry: Entry | None) -> bool:
        window = (_number(entry, "keyfile-offset") or 0, _number(entry, "keyfile-size") or 0)
        with sources.reachable(place) as path:
            key = sources.key_file(path, *window, entry.name if entry else self.name)
        if not self._by_passphrase(key, self._slots_of(entry)):
            raise Error(f"{place} does not fit")
        return True

    def _by_keyscript(self, entry: Entry) -> bool:
        if not self.offer.run_keyscript:
            raise Error("crypttab names a keyscript, which needs --run-keyscript")
        if not self._by_passphrase(sources.keyscript(entry), self._slots_of(entry)):
            raise Error("its keyscript's key does not fit")
        return True

    def _by_token(self, number: int) -> bool:
        token = self.header.tokens()[number]
        assigned = [slot for slot in self.slots.values() if str(slot.number) in token["keyslots"]]
        slots = self._chosen([slot.number for slot in assigned], self.offer.token is not None)
        # The library picks among a token's slots by itself, so every one must fit in memory.
        if not slots or not all(map(self._fits_in_memory, assigned)):
            return False
        if token["type"] == "clevis":
            return self._by_passphrase(sources.clevis_token(token), slots)
        # A signal could upset the plugin, so a thread says what we wait for.
        said = f"{self.title}: waiting for token {number}, {token['type']}"
        (timer := threading.Timer(waiting.UNREMARKED, output.note, [said])).start()
        try:
            status = self.header.try_token(number)
        finally:
            timer.cancel()
            timer.join()
        if status == -errno.ENOANO:
            self.needing_pin.append(number)
            raise Error(f"token {number} needs a PIN")
        if status < 0 and token["type"] != "systemd-recovery":  # which only labels a passphrase
            raise Error(f"token {number}, {token['type']}, gave no key")
        return status >= 0

    def _by_pin(self, token: int) -> bool:
        # One try only: a token locks itself after a few wrong PINs.
        pin = next(sources.ask(f"Token PIN for {self.title}: ", 1), b"").removesuffix(b"\r")
        return bool(pin) and self.header.try_token(token, pin) >= 0

    def _by_clevis_in_luks1(self) -> bool:
        for slot in self._chosen():
            jwe = sources.clevis_in_luks1(self.header.path, slot.number)
            if jwe and self._by_passphrase(sources.clevis(jwe), [slot]):
                return True
        return False

    def _by_asking(self) -> bool:
        if any(map(self._fits_in_memory, self._chosen())):
            for passphrase in sources.ask(f"Passphrase for {self.title}: ", TRIES):
                self.asked = True
                if self._by_passphrase(passphrase):
                    self.offer.typed.append(passphrase)
                    return True
        return False

    def _by_passphrase(self, passphrase: bytes, slots: Sequence[Slot] | None = None) -> bool:
        # cryptsetup takes every byte.  But an editor ends a typed passphrase with a new line.
        for spelling in dict.fromkeys((passphrase, passphrase.rstrip(b"\r\n"))):
            for slot in filter(self._fits_in_memory, self._chosen() if slots is None else slots):
                status = self.header.try_passphrase(spelling, slot.number)
                if status >= 0:
                    return True
                if status == -errno.EIO:
                    raise Unreadable(self.header.path)
                if status != -errno.EPERM:
                    self.setbacks.append(f"key slot {slot.number}: {library.complaint(status)}")
        return False

    def _slots_of(self, entry: Entry | None) -> list[Slot]:
        number = _number(entry, "key-slot", "keyslot")
        return self._chosen() if number is None else self._chosen([number], by_number=True)

    def _chosen(self, numbers: Sequence[int] | None = None, by_number: bool = False) -> list[Slot]:
        """Of these slots or of all, those that --key-slot and their own priority allow."""
        return [
            slot
            for slot in self.slots.values()
            if (numbers is None or slot.number in numbers)
            and self.offer.slot in (None, slot.number)
            and (slot.priority or by_number or self.offer.slot is not None)
        ]

    def _fits_in_memory(self, slot: Slot) -> bool:
        """Argon2 touches all that it asks for, and the kernel would kill something to find it."""
        if slot.memory and slot.memory + SPARE_MEMORY > (free := memory.available()):
            self.too_large[slot.number] = free
            return False
        return True

    def _failure(self) -> Error:
        why = f" ({'; '.join(dict.fromkeys(self.setbacks))})" if self.setbacks else ""
        if self.too_large:
            number, free = min(self.too_large.items(), key=lambda item: self.slots[item[0]].memory)
            need = self.slots[number].memory + SPARE_MEMORY
            return Error(
                f"key slot {number} needs {need // files.MIB} MiB of memory, and only "
                f"{free // files.MIB} MiB are free{why}: free some, or use another key slot",
                Exit.FINDING,
            )
        if self.offer.passphrases:
            return Error(f"the key file opens no key slot{why}: check --key-file")
        if self.offer.volume_keys:
            return Error(f"the volume key is not this volume's{why}: check which one you gave")
        if self.offer.token_only:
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
