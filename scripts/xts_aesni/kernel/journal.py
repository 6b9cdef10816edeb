# SPDX-License-Identifier: GPL-2.0-only
"""Changes to the kernel that must not outlast the command, even if that is killed.

A change is made under a lock, and the call that undoes it is first written into the lock's own
file.  Whoever takes the lock next makes any calls that are still there.  So that somebody does, a
guard waits outside the command for it to end.  A reboot clears both the files and the changes.
"""

from __future__ import annotations

import atexit
import fcntl
import functools
import importlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from .. import output, signals, system
from . import waiting

STATE = Path("/run/xts-aesni")

# A shell, as a fork would hold our keys.  It reads a line if we end well, and none if killed.
GUARD = """
trap '' HUP INT TERM
read -r _ && exit
for journal in "$0"/*lock; do [ -s "$journal" ] && exec "$1" -B -c "$2"; done
"""


class Journal:
    def __init__(self, name: str) -> None:
        self.name = name
        self._file: BinaryIO | None = None
        self._calls: list[list[Any]] = []

    @contextmanager
    def locked(self, wait: bool = True) -> Iterator[None]:
        """May be nested.  Without `wait`, raises BlockingIOError if another command has it."""
        if self._file:
            yield
            return
        system.require_root()
        STATE.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(STATE / self.name, os.O_RDWR | os.O_CREAT, 0o600), "r+b", 0) as file:
            if wait:
                waiting.lock(file, "another xts-aesni command to finish")
            else:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _replay(file)
            try:
                self._file = file
                yield
            finally:
                self._file = None

    @contextmanager
    def finally_(
        self, function: Callable[..., None], *args: Any, always: bool = True
    ) -> Iterator[None]:
        """Call a module's function after the block, or else if it fails.  `args` hold no key."""
        call = [function.__module__, function.__name__, args]
        with self.locked():
            _guard()
            self._calls.append(call)
            due = True
            try:
                self._save()
                yield
                due = always
            finally:
                with signals.uninterrupted():
                    self._calls.remove(call)
                    try:
                        if due:
                            function(*args)
                    finally:
                        self._save()

    def idle(self) -> int | None:
        """When its last change was undone.  None while any is in force."""
        with suppress(OSError):
            status = (STATE / self.name).stat()
            return None if status.st_size else status.st_mtime_ns
        return 0

    def _save(self) -> None:
        assert self._file
        text = json.dumps(self._calls).encode() if self._calls else b""
        try:
            os.pwrite(self._file.fileno(), text, 0)
            self._file.truncate(len(text))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(STATE / self.name)) from error


MACHINE = Journal("lock")  # for priorities, tables and measuring
PROBE = Journal("probe.lock")  # apart, so that `status` need not wait for those


def recover(wait: bool = False) -> None:
    """Clear up after any command that was killed."""
    for journal in (MACHINE, PROBE):
        if journal.idle() is None:
            with suppress(OSError), journal.locked(wait):  # unless its writer is alive
                pass


def _replay(file: BinaryIO) -> None:
    if not (text := file.read().decode()):
        return
    output.note("clearing up after a command that was killed")
    with signals.uninterrupted():
        # A kill in _save() can leave the end of a longer list behind.
        with suppress(ValueError):
            for module, function, args in reversed(json.JSONDecoder().raw_decode(text)[0]):
                try:
                    getattr(importlib.import_module(module), function)(*args)
                except Exception as error:  # it must stop neither the rest nor later commands
                    output.note(f"could not {function} {args}: {error}")
        file.truncate(0)


@functools.cache
def _guard() -> None:
    program = f"from {__name__} import recover; recover(wait=True)"
    guard = subprocess.Popen(
        ["/bin/sh", "-c", GUARD, STATE, sys.executable, program],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).absolute().parents[2])},
        cwd="/",
        start_new_session=True,
    )
    atexit.register(guard.communicate, b"\n")
