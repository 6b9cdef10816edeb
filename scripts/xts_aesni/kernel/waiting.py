# SPDX-License-Identifier: GPL-2.0-only
"""How long we wait, for a disk or for anything else, and saying so."""

from __future__ import annotations

import argparse
import fcntl
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from .. import output
from ..arguments import integer
from ..errors import Error

DEFAULT = 15  # enough for a disk to spin up
UNREMARKED = 1  # a shorter wait needs no word

limit: float = DEFAULT  # in seconds
unattended = False  # then `limit` holds for every wait, not just a disk's


class Stalled(Error):
    def __init__(self) -> None:
        super().__init__(
            f"its disk is stalled, with a request unanswered after {limit:g} s: "
            "see `dmesg`, or raise --timeout if it is only slow"
        )


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=integer(1, 3600),
        default=DEFAULT,
        metavar="SECONDS",
        help=f"give up on a silent disk, and with no terminal on any wait (default: {DEFAULT})",
    )


def configure(args: argparse.Namespace) -> None:
    global limit, unattended

    limit = getattr(args, "timeout", DEFAULT)
    unattended = "timeout" in args and not (os.isatty(0) or os.isatty(2))


@contextmanager
def awaiting(what: str, longest: float = 0) -> Iterator[None]:
    """Say what the block waits for, if it does.  Raise an Error at --timeout, or `longest`."""
    seconds = limit if unattended else longest

    def give_up(*_: object) -> None:
        raise Error(f"gave up waiting for {what} after {seconds:g} s")

    def remark(*_: object) -> None:
        output.note(f"waiting for {what}")
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, seconds and max(seconds - UNREMARKED, 0.01))

    with alarm(UNREMARKED, remark):
        yield


def lock(file: IO[Any], awaited: str) -> None:
    """Lock it until it is closed."""
    with awaiting(awaited):
        fcntl.flock(file, fcntl.LOCK_EX)


@contextmanager
def alarm(
    seconds: float, action: Callable[..., None] = lambda *_: None, repeat: float = 0
) -> Iterator[None]:
    """When the time has passed, act, and make a system call fail with EINTR.  Main thread only."""
    handler = signal.signal(signal.SIGALRM, action)
    signal.setitimer(signal.ITIMER_REAL, seconds, repeat)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
