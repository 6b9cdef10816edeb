# SPDX-License-Identifier: GPL-2.0-only
"""Reading the files that users hand us, and writing new ones without harming theirs."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

from . import output
from .errors import Error

MIB = 1 << 20


def read(path: Path, limit: int, kind: str) -> bytes:
    with path.open("rb") as file:
        # A pipe or a device has no size to go by, so the read is bounded too.
        if os.fstat(file.fileno()).st_size <= limit and len(data := file.read(limit + 1)) <= limit:
            return data
    raise Error(f"{path}: larger than {limit // MIB} MiB, the limit for {kind}")


def decode(data: bytes, encoding: str | None = None) -> str:
    """Text with Unix line ends; by default from UTF-8, -16 or -32, with or without a BOM.

    Only comments may hold more than ASCII, so a stray byte is no reason to refuse a file.
    """
    text = data.decode(encoding or json.detect_encoding(data), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def create(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that did not exist, and that is either whole and on disk or gone afterwards."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        path.unlink()
        raise


def lock(file: IO[Any], awaited: str) -> None:
    """Lock it until it is closed.  If that takes a wait, say what for."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        output.note(f"waiting for {awaited}")
        fcntl.flock(file, fcntl.LOCK_EX)
