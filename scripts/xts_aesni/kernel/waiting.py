# SPDX-License-Identifier: GPL-2.0-only
"""How long we wait, for a disk or for anything else, and saying so."""

from __future__ import annotations

import argparse
import fcntl
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from .. import output
from ..arguments import integer
from ..errors import Error

DEFAULT = 15  # enough for a disk to spin up
TURN = 600  # for another command or program to finish
UNREMARKED = 1  # a shorter wait needs no word

limit: float = DEFAULT  # in seconds
unattended = False  # then every wait ends, not just a disk's
_given: int | None = None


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
        metavar="SECONDS",
        help="give up on a silent disk, and with no terminal on any wait "
        f"(default: {DEFAULT}; more for a key server or another command)",
    )


def configure(args: argparse.Namespace) -> None:
    global limit, unattended, _given

    _given = getattr(args, "timeout", None)
    limit = _given or DEFAULT
    unattended = "timeout" in args and not (os.isatty(0) or os.isatty(2))


@contextmanager
def saying(message: str) -> Iterator[None]:
    """If the block takes long.  A thread says it, as a signal would cut a system call short."""
    timer = threading.Timer(UNREMARKED, output.note, [message])
    try:
        timer.start()
        yield
    finally:
        timer.cancel()


@contextmanager
def awaiting(what: str, usual: int = DEFAULT, even_at_terminal: bool = False) -> Iterator[None]:
    """Say what the block waits for, if it does.  Raise an Error at --timeout, or else `usual`."""
    seconds = (_given or usual) if unattended or even_at_terminal else 0

    def give_up(*_: object) -> None:
        raise Error(f"gave up waiting for {what} after {seconds:g} s")

    with saying(f"waiting for {what}"), alarm(seconds, give_up):
        yield


def lock(file: IO[Any], awaited: str) -> None:
    """Lock it until it is closed."""
    with awaiting(awaited, TURN):
        fcntl.flock(file, fcntl.LOCK_EX)


@contextmanager
def alarm(seconds: float, action: Callable[..., None] = lambda *_: None) -> Iterator[None]:
    """Act so often, unless that is 0, and fail a system call with EINTR.  Main thread only."""
    handler = signal.signal(signal.SIGALRM, action)
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
