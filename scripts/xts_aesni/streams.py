# SPDX-License-Identifier: GPL-2.0-only
"""Standard output and error that are full, or whose reader has left."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO, cast

from . import output


class OutputLost(Exception):
    """Not an OSError, which argparse, rich and the verbs would each handle in their own way."""


class _Watched:
    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            return self.stream.write(text)
        except OSError as error:
            raise self._lost(error) from error

    def flush(self) -> None:
        try:
            self.stream.flush()
        except OSError as error:
            raise self._lost(error) from error

    def _lost(self, error: OSError) -> OutputLost:
        if error.errno != errno.EPIPE:  # a reader that has left, as `head` does, needs no word
            output.note(f"cannot write to standard output: {error.strerror}")
        _discard(self.stream)
        return OutputLost()


@contextmanager
def watched() -> Iterator[None]:
    """Tell standard output's failures from a disk's or the kernel's, and flush it at the end."""
    with redirect_stdout(cast(TextIO, _Watched(sys.stdout))) as stream:
        try:
            yield
        finally:
            stream.flush()


def finish_errors() -> None:
    try:
        sys.stderr.flush()
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Python flushes it once more as it exits, and would then complain and exit with 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
