# SPDX-License-Identifier: GPL-2.0-only
"""Read a saved report, and check that it is whole, so that whatever shows it need check nothing."""

import json
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

from .. import files
from ..errors import Error
from . import advice, model
from .model import AES_BITS, OPS, SAVED_SETUPS, SIZES, Fields

MAX_BYTES = 4 << 20
LONGEST_TEXT = 4096  # as of a path
# Of a figure other than 0.  Within these, no sum or quotient of figures overflows.
SMALLEST, LARGEST = 1e-9, 1e15
NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


def load(path: Path) -> Fields:
    """The advice is drawn afresh from the figures: what an earlier version advised may do harm."""
    data = files.read(path, MAX_BYTES, "a report")
    try:
        # int() is slow on a huge number, which is still out of range when cut to 20 digits.
        document = json.loads(data, parse_int=lambda digits: int(digits[:20]))
        if not isinstance(document, dict) or document.get("format") != model.FORMAT:
            raise ValueError(f'it lacks "format": {model.FORMAT}')
        _require_whole(figures := _take(document, model.FIGURES, ""))
    except (ValueError, RecursionError) as error:
        remedy = "save one with `xts-aesni report --json`"
        raise Error(f"{path} is not a report ({error}): {remedy}") from error
    return advice.add_to(figures)


def _take(value: Any, shape: Any, field: str) -> Any:
    """A copy of the value, which must have that shape."""
    if isinstance(shape, list):
        _require(isinstance(value, list), field, "is not a list")
        return [_take(item, shape[0], f"{field}[{n}]") for n, item in enumerate(value)]
    if isinstance(shape, dict):
        _require(isinstance(value, dict), field, "is not an object")
        found: Fields = {}
        for marked, inner in shape.items():
            if (name := marked.rstrip("?!")) not in value:
                _require(marked.endswith("?"), f"{field}.{name}", "is missing")
            elif value[name] is None and marked.endswith("!"):
                found[name] = None
            else:
                found[name] = _take(value[name], inner, f"{field}.{name}")
        return found
    allowed = (int, float) if shape is float else (shape,)
    _require(type(value) in allowed, field, f"is not {NAMES[shape]}")
    fits = len(value) <= LONGEST_TEXT if shape is str else not value or SMALLEST <= value <= LARGEST
    _require(fits, field, "is out of range")
    return value


def _require_whole(report: Fields) -> None:
    def one_of_each(field: str, columns: Iterable[str], wanted: Iterable[Any]) -> None:
        rows = sorted(tuple(row[column] for column in columns) for row in report[field])
        _require(rows == sorted(wanted), field, "has wrong or missing rows")

    _require(2 <= report["rounds"] <= model.MAX_ROUNDS, "rounds", "is out of range")
    if report["ciphers"]:
        modes = model.MODES.keys() - report["skipped"]
        one_of_each("ciphers", model.CASE, product(modes, AES_BITS, OPS, SIZES))
        one_of_each("keys", model.KEY, product(modes, AES_BITS))
    if report["disks"]:
        cells = model.cells(model.SETUPS.keys() - report["skipped"])
        if any(row["setup"] in SAVED_SETUPS for row in report["disks"]):
            cells += [cell for cell in model.cells(SAVED_SETUPS) if cell[0].endswith(cell[2])]
        one_of_each("disks", model.CELL, cells)
        _require(report["backing"] is not None, "backing", "is null")
        for number, row in enumerate(report["disks"]):
            whole = len(row["runs_mb_s"]) == report["rounds"] and all(row["runs_mb_s"])
            _require(whole, f"disks[{number}].runs_mb_s", "lacks a speed for each round")


def _require(holds: bool, field: str, complaint: str) -> None:
    if not holds:
        raise ValueError(f"{field.removeprefix('.')} {complaint}")
