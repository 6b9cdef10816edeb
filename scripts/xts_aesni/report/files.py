# SPDX-License-Identifier: GPL-2.0-only
"""Read a saved report, and write a page."""

import json
import os
import tempfile
from pathlib import Path
from typing import cast

from .. import signals
from ..errors import Error
from .model import FORMAT, Report

MAX_BYTES = 4 << 20


def load(path: Path) -> Report:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Error(f"{path} is over {MAX_BYTES >> 20} MiB, which no report is: check the name")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise not_a_report(path, str(error)) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise not_a_report(path, f'it lacks "format": {FORMAT}')
    return cast(Report, document)


def not_a_report(path: Path, cause: str) -> Error:
    return Error(f"{path} is not a report ({cause}): save one with `xts-aesni report --json`")


def check_writable(path: Path) -> None:
    """Find out before ten minutes of measuring, not after."""
    if path.exists() and not path.is_file():
        raise Error(f"{path} is not a regular file: give -o the page's name")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise Error(f"cannot write in {path.parent} ({error.strerror}): change -o") from error


def save(path: Path, page: str) -> None:
    """Replace the file whole, so that a full disk costs no earlier page."""
    draft = path.with_name(f".xts-aesni-report-{os.getpid()}")
    with signals.uninterrupted():
        try:
            with draft.open("x", encoding="utf-8", errors="replace") as file:
                file.write(page)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
