# SPDX-License-Identifier: GPL-2.0-only
"""Results go to standard output, as text or JSON; notes and progress to standard error."""

from __future__ import annotations

import argparse
import errno
import json
import os
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TextIO, TypeVar

from . import version

LOG_INTERVAL = 10  # seconds between lines of progress, where there is no terminal
UNLIMITED_WIDTH = 10_000

T = TypeVar("T")


class Lost(Exception):
    """Standard output is full or unread.  Not an OSError, which a verb would take for a disk's."""


def write(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        if error.errno != errno.EPIPE:  # a reader that has left, as `head` does, needs no word
            note(f"cannot write to standard output: {error.strerror}")
        _discard(sys.stdout)
        raise Lost from error


def say(*lines: str) -> None:
    write("".join(f"{printable(line)}\n" for line in lines))


def note(message: str) -> None:
    try:
        print(f"xts-aesni: {printable(message)}", file=sys.stderr, flush=True)
    except OSError:  # after a hangup there is nobody to tell, and cleanup must go on
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Python flushes it once more as it exits, and would then complain and exit with 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot break a line or drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def print_json(document: Mapping[str, object], versions: bool = True) -> None:
    """`versions` is false for a document in another's format, or one that an earlier run made."""
    if versions:
        document = {**document, "versions": version.describe()}
    write(json.dumps(document, indent=2, allow_nan=False) + "\n")


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[str] = ()
) -> None:
    """Print cells as plain text, never cut short.  `right` names the right-aligned columns."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(header, justify="right" if header in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    # In a pipe, keep each row on one line for grep.
    width = None if sys.stdout.isatty() else UNLIMITED_WIDTH
    console = Console(width=width, markup=False, emoji=False)
    with console.capture() as shown:
        console.print(table)
    write(shown.get())


def track(title: str, items: Iterable[T], count: int | None = None) -> Iterator[T]:
    """Each item in turn, while showing the time left.  With no `count`, they are listed first."""
    if count is None:
        count = len(items := list(items))
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        # Drawing competes with benchmarks for the CPU, and one item may take minutes.
        with Progress(
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
            speed_estimate_period=3600,
        ) as bar:
            yield from bar.track(items, count, description=escape(printable(title)))
        return

    started = logged = time.monotonic()
    for done, item in enumerate(items):
        if done and (now := time.monotonic()) - logged >= LOG_INTERVAL:
            logged, left = now, (now - started) * (count - done) / done
            note(f"{title}: {done / count:.0%}, about {left:.0f} s left")
        yield item
