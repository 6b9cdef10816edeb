# SPDX-License-Identifier: GPL-2.0-only
"""A device or image that holds ciphertext: its header, how it is opened at boot, and its key."""

from __future__ import annotations

import ctypes
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..errors import Error
from . import crypttab, sources
from .attempt import Attempt
from .header import Header, NotLuks
from .unlock import Offer


class Container:
    """Each fact is looked up once, when it is first needed.  An open one is a volumes.Volume."""

    name = ""  # of its mapping

    def __init__(self, device: Path, offer: Offer) -> None:
        self.device = device
        self.offer = offer

    @cached_property
    def luks_uuid(self) -> str | None:
        with suppress(NotLuks):
            return self._load(str(self.device)).uuid
        return None

    @cached_property
    def opened_by(self) -> list[crypttab.Entry]:
        """Empty if that is unknown: a person, a script or a daemon opens it."""
        return self.offer.boot.entries_for(self.name, self.device, self.luks_uuid)

    @property
    def header(self) -> Header:
        """Nothing ties a detached header to its data, unless the device has a header too."""
        own, detached = self.luks_uuid, self.offer.headers or self._listed_headers[:1]
        if not own and len(detached) != 1:
            remedy = "give only its own" if detached else "if it is detached, give"
            raise Error(f"{self.device} has no LUKS header: {remedy} --header")
        for place in detached or [str(self.device)]:
            if own in (None, (found := self._load(place)).uuid):
                return found
        raise Error(
            f"{self.device} is LUKS volume {own}, but {place} is the header of {found.uuid}: "
            "check both names, or leave out --header"
        )

    def key(self) -> bytes:
        if (found := self.header).key is None:
            found.key = ctypes.create_string_buffer(max(found.key_bytes, 0))
            try:
                self._attempt.run(may_ask=True)
            except Error as error:
                found.key = None
                raise Error(f"cannot unlock {found.path}: {error}") from error
        return found.key.raw

    @cached_property
    def _attempt(self) -> Attempt:
        return Attempt(self.header, self.name, self.opened_by, self.offer)

    @property
    def _listed_headers(self) -> list[str]:
        return [place for entry in self.opened_by if (place := entry.options.get("header"))]

    @cached_property
    def _loaded(self) -> dict[str, Header]:
        return {}

    def _load(self, place: str) -> Header:
        if place not in self._loaded:
            with sources.reachable(place, self.offer.may_mount) as path:
                self._loaded[place] = Header(Path(path))
        return self._loaded[place]
