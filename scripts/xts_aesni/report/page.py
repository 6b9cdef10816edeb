# SPDX-License-Identifier: GPL-2.0-only
"""A report as one HTML page, which needs no other file and runs no script."""

import base64
import tempfile
from pathlib import Path

import jinja2

from .. import files
from ..errors import Error
from ..measure import machine
from . import advice, charts, model
from .wording import cautions, describe, number, percent, plus_minus

TEMPLATE = Path(__file__).with_name("page.html")
TITLE = b"<title>What encryption costs on "  # as in the template
HEAD = 512  # bytes, within which that starts


def render(report: model.Fields) -> str:
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters.update({each.__name__: each for each in (describe, number, percent, plus_minus)})
    pages.filters["base64"] = lambda svg: base64.b64encode(svg.encode()).decode()
    return pages.from_string(TEMPLATE.read_text("utf-8")).render(
        report,
        model=model,
        charts=charts,
        where=machine.summary(report["machine"]),
        cautions=cautions(report),
        flags=advice.FLAGS,
        unadvised=advice.unadvised(report),
        disk=model.index(report["disks"], model.CELL),
        cipher=model.index(report["ciphers"], model.CASE),
    )


def check_writable(path: Path) -> None:
    """We run as root, so a slip in -o could cost any file."""
    if path.is_symlink():
        raise Error(f"{path} is a symbolic link: give -o the page's own name")
    if path.is_file():
        with path.open("rb") as file:
            if TITLE not in file.read(HEAD):
                raise Error(f"{path} exists, and is not a report's page: move it, or change -o")
    elif path.exists():
        raise Error(f"{path} is not a regular file: give -o the page's name")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise Error(f"cannot write in {path.parent} ({error.strerror}): change -o") from error


def save(path: Path, report: model.Fields) -> None:
    check_writable(path)  # again, as measuring took minutes
    files.write(path, render(report).encode(errors="replace"), replace=True)
