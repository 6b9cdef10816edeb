# SPDX-License-Identifier: GPL-2.0-only
"""Read a saved report, and write a page."""

import json
import tempfile
from pathlib import Path

from .. import files
from ..errors import Error
from . import advice, schema
from .model import FORMAT, Report

MAX_BYTES = 4 << 20
PAGE_TITLE = b"<title>What encryption costs on "  # as in page.html
PAGE_HEAD = 512  # bytes, within which the title starts


def load(path: Path) -> Report:
    """The advice is drawn afresh from the figures: what an earlier version advised may do harm."""
    data = files.read(path, MAX_BYTES, "a report")
    try:
        # int() is slow on a huge number, which is still out of range when cut to 20 digits.
        document = json.loads(data, parse_int=lambda digits: int(digits[:20]))
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError(f'it lacks "format": {FORMAT}')
        return advice.add_to(schema.figures(document))
    except (ValueError, RecursionError) as error:
        raise Error(
            f"{path} is not a report ({error}): save one with `xts-aesni report --json`"
        ) from error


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
    _check_replaceable(path)  # again, as measuring took minutes
    files.write(path, page.encode(errors="replace"), replace=True)
