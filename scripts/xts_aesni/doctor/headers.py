# SPDX-License-Identifier: GPL-2.0-only
"""The LUKS headers of open volumes and of attached devices, and those that crypttab names."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .. import system
from ..errors import Error, explain
from ..luks import crypttab, header
from ..volumes.volume import HeaderState, Volume
from . import PROBLEM, Check


class Headers(NamedTuple):
    found: list[header.Header]
    unreadable: dict[str, str]  # the cause for each place
    entries: list[crypttab.Entry]

    def option(self, wanted: str) -> list[tuple[crypttab.Entry, str]]:
        """Each line of crypttab that has it, with its value."""
        return [(each, value) for each in self.entries if (value := each.options.get(wanted))]


def check(opened: list[Volume]) -> Iterator[Check]:
    for volume in opened:
        if volume.warning:
            detail, _, way_out = volume.warning.partition(". ")
            yield Check("header", volume.name, PROBLEM, detail, way_out)


def every(opened: list[Volume]) -> Headers:
    known = [volume.header for volume in opened if volume.header_state == HeaderState.FOUND]
    headers = Headers(known, {}, crypttab.read())
    seen = {crypttab.identity(each.path) for each in known}
    # blkid exits with 2 when it finds nothing.
    search = ("-c", "/dev/null", "-t", "TYPE=crypto_LUKS", "-o", "device")
    attached = system.run("blkid", *search, check=False).stdout.splitlines()
    for place in dict.fromkeys([*attached, *(path for _, path in headers.option("header"))]):
        try:
            if crypttab.split(place)[1]:
                raise Error("it is on a file system that only the boot mounts")
            if crypttab.identity(Path(place)) not in seen - {None}:
                headers.found.append(header.Header(Path(place)))
        except (Error, OSError) as error:
            headers.unreadable[place] = explain(error)
    return headers
