# SPDX-License-Identifier: GPL-2.0-only
"""How long we wait for a disk."""

from __future__ import annotations

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from ..arguments import integer
from ..errors import Error

DEFAULT = 15  # enough for a disk to spin up

limit: float = DEFAULT  # in seconds


class Stalled(Error):
    def __init__(self) -> None:
        super().__init__(
            f"its disk is stalled, with a request unanswered after {limit:g} s: "
            "see `dmesg`, or raise --timeout if it is only slow"
        )


def add_option(parser: argparse.ArgumentParser) -> None:
    """The verb then sets `limit` to args.timeout."""
    parser.add_argument(
        "--timeout",
        type=integer(1, 3600),
        default=DEFAULT,
        metavar="SECONDS",
        help=f"give up on a disk that is silent for so long (default: {DEFAULT})",
    )


@contextmanager
def interrupting(seconds: float) -> Iterator[None]:
    """Make a system call fail with EINTR once so much time has passed.  Main thread only."""
    handler = signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
