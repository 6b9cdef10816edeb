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
PAGE_TITLE = b"<title>What encryption costs on "  # as in page.html
PAGE_HEAD = 512  # bytes, within which the title starts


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
    _check_replaceable(path)
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise Error(f"cannot write in {path.parent} ({error.strerror}): change -o") from error


def _check_replaceable(path: Path) -> None:
    """We run as root, so a slip in -o could cost any file."""
    if path.is_symlink():
        raise Error(f"{path} is a symbolic link: give -o the page's own name")
    if not path.exists():
        return
    if not path.is_file():
        raise Error(f"{path} is not a regular file: give -o the page's name")
    with path.open("rb") as file:
        if PAGE_TITLE not in file.read(PAGE_HEAD):
            raise Error(f"{path} exists, and is not a report's page: move it, or change -o")


def save(path: Path, page: str) -> None:
    """Replace the file whole, so that a full disk costs no earlier page."""
    draft = path.with_name(f".xts-aesni-report-{os.getpid()}")
    with signals.uninterrupted():
        try:
            with draft.open("x", encoding="utf-8", errors="replace") as file:
                file.write(page)
            _check_replaceable(path)  # again, as measuring took minutes
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
