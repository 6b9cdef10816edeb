# SPDX-License-Identifier: GPL-2.0-only
"""Results go to standard output, as tables or JSON; notes and progress to standard error."""

from __future__ import annotations

import argparse
import json
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Protocol

from . import version

LOG_INTERVAL = 10  # seconds between lines of progress, where there is no terminal
UNLIMITED_WIDTH = 10_000


class Advance(Protocol):
    def __call__(self, steps: float = 1, label: str | None = None) -> None:
        """Count `steps` more as done, and call the work `label` from now on."""


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def print_json(document: Mapping[str, object], versions: bool = True) -> None:
    """`versions` is false for a document in another's format, or one that an earlier run made."""
    if versions:
        document = {**document, "versions": version.describe()}
    print(json.dumps(document, indent=2, allow_nan=False))


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot break a line or drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def note(message: str) -> None:
    # After a hangup there is nobody to tell, and cleanup must go on.
    with suppress(OSError):
        print(f"xts-aesni: {printable(message)}", file=sys.stderr, flush=True)


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], right: Collection[str] = ()
) -> None:
    """Print cells as plain text, never cut short.  `right` names the right-aligned columns."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(
            Text(header), justify="right" if header in right else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    # In a pipe, keep each row on one line for grep.
    Console(width=None if sys.stdout.isatty() else UNLIMITED_WIDTH).print(table)


@contextmanager
def progress(title: str, total: float) -> Iterator[Advance]:
    """Show how much of `total` is done, and the time left."""
    if not sys.stderr.isatty():
        yield _logged_progress(title, total)
        return

    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.percentage:>3.0f}%"),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,  # drawing competes with benchmarks for the CPU
        speed_estimate_period=3600,
    ) as bar:
        task = bar.add_task(printable(title), total=total)

        def advance(steps: float = 1, label: str | None = None) -> None:
            bar.update(task, advance=steps, description=label and printable(label))

        yield advance


def _logged_progress(title: str, total: float) -> Advance:
    started = logged = time.monotonic()
    done = 0.0

    def advance(steps: float = 1, label: str | None = None) -> None:
        nonlocal title, logged, done
        title = label or title
        done += steps
        now = time.monotonic()
        if 0 < done < total and now - logged >= LOG_INTERVAL:
            logged = now
            left = (now - started) * (total - done) / done
            note(f"{title}: {done / total:.0%}, about {left:.0f} s left")

    return advance
