# SPDX-License-Identifier: GPL-2.0-only
"""Work on volumes in turn, each only if it is fit: as we saw it, left alone, on a sound disk."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from .. import output
from ..errors import Error, Exit, explain
from ..kernel import keyring, reader, suspending, waiting
from ..luks.attempt import MustAsk
from . import Volume

PLACES = 4  # that must all fail before we call a disk failing


def in_turn(
    chosen: Sequence[Volume], work: Callable[[Volume], None]
) -> Iterator[tuple[Volume, Error | None]]:
    """Each volume once its work is done, with what stopped that, which has been noted.

    Those that are slow to answer, and then those that need a person, go last, so that they hold
    up no other.  So `work` must unlock a volume before it changes anything.
    """
    slow: list[Volume] = []
    asking: list[Volume] = []
    for turn in (chosen, slow, asking):
        for volume in turn:
            if turn is chosen and _is_slow(volume):
                slow.append(volume)
                continue
            volume.may_ask, failure = turn is asking, None
            if warning := turn is chosen and volume.warning:
                output.note(f"{volume.name}: {warning}")
            try:
                with _explaining(volume):
                    work(volume)
            except MustAsk:
                asking.append(volume)
                continue
            except Error as error:
                failure = error
                if str(error) != warning:
                    output.note(f"{volume.name}: {error}")
            finally:
                keyring.clear()
            yield volume, failure


def prepare(volume: Volume) -> None:
    """Check it, and let this thread load its table."""
    volume.offer.read_keys()
    require_fit(volume)
    volume.unlock()


def require_fit(volume: Volume) -> None:
    """While a program waits for a volume's requests to finish, so as to suspend it, new requests
    are held back.  So our read also waits for that program, and then we see what it has done."""
    _require_left_alone(volume)
    volume.require_unchanged()
    if volume.obstacle:
        raise Error(volume.obstacle, Exit.FINDING)
    volume.require_disks()
    live = reader.Reader(volume.node)
    for tried, (offset, size) in enumerate(volume.main.places(PLACES), 1):
        live.read(offset, size)
        if live.io_errors < tried:
            break
    else:
        raise reader.Failing
    volume.require_unchanged()


def _is_slow(volume: Volume) -> bool:
    with suppress(Error, OSError):  # require_fit() will name it
        volume.require_disks()
        try:
            if not volume.obstacle:
                reader.Reader(volume.node).read(*volume.main.places(1)[0], patient=False)
        except waiting.Stalled:
            return True
    return False


@contextmanager
def _explaining(volume: Volume) -> Iterator[None]:
    """When the block fails, look for the real cause, and let no bare error number out."""
    try:
        yield
    except (waiting.Stalled, reader.Failing):
        volume.require_unchanged()
        volume.require_disks()
        _require_left_alone(volume)
        raise
    except Error:
        volume.require_open()
        raise
    except OSError as error:
        volume.require_open()
        volume.require_disks()
        raise Error(explain(error)) from error


def _require_left_alone(volume: Volume) -> None:
    if program := suspending.find(volume):
        raise Error(
            f"{program} is suspending or reloading it: run this again when that has finished",
            Exit.FINDING,
        )
