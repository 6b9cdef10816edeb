# SPDX-License-Identifier: GPL-2.0-only
"""The LUKS headers of attached devices, open or not, and the detached ones that crypttab names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from .. import system
from ..errors import Error, explain
from ..luks import crypttab, header


class Headers(NamedTuple):
    found: list[header.Header]
    unreadable: dict[str, str]  # the cause for each place
    entries: list[crypttab.Entry]

    def option(self, wanted: str) -> dict[str, str]:
        """Its value for each volume in crypttab that has it."""
        return {each.name: value for each in self.entries if (value := each.options.get(wanted))}


@contextmanager
def every() -> Iterator[Headers]:
    headers = Headers([], {}, crypttab.read())
    # blkid exits with 2 when it finds nothing.
    search = ("-c", "/dev/null", "-t", "TYPE=crypto_LUKS", "-o", "device")
    attached = system.run("blkid", *search, check=False).stdout.splitlines()
    with ExitStack() as stack:
        for place in dict.fromkeys([*attached, *headers.option("header").values()]):
            try:
                if crypttab.split(place)[1]:
                    raise Error("it is on a file system that only the boot mounts")
                headers.found.append(stack.enter_context(header.load(Path(place))))
            except (Error, OSError) as error:
                cause = explain(error) if isinstance(error, OSError) else str(error)
                headers.unreadable[place] = cause
        yield headers
