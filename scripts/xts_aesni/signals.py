# SPDX-License-Identifier: GPL-2.0-only
"""Turn the signals that ask us to stop into KeyboardInterrupt, so that cleanup runs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)

_deferring = False
_pending = False


def _stop(*_: object) -> None:
    global _pending

    # A second signal must not cut short the cleanup that the first one starts.
    for number in STOPS:
        signal.signal(number, signal.SIG_IGN)
    if not _deferring:
        raise KeyboardInterrupt
    _pending = True


def install() -> None:
    for number in STOPS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # respect nohup
            signal.signal(number, _stop)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Finish the block, and the programs that it runs, before acting on a signal."""
    global _deferring, _pending

    # Programs inherit the mask.  We need the flag too: another thread can take the signal.
    outer, _deferring = _deferring, True
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _deferring = outer
        if _pending and not outer:
            _pending = False
            raise KeyboardInterrupt
