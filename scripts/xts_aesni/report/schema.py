# SPDX-License-Identifier: GPL-2.0-only
"""Check that saved JSON is a whole report, so that whatever shows it need check nothing."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Union, get_args, get_origin, get_type_hints

from . import disks
from .model import AES_BITS, MAX_ROUNDS, MODES, OPS, SAVED_SETUPS, SETUPS, SIZES, Figures

LONGEST_TEXT = 4096  # as of a path
# Of a figure other than 0.  Within these, no sum or quotient of figures overflows.
SMALLEST, LARGEST = 1e-9, 1e15

NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


def figures(document: object) -> Figures:
    """The fields that Figures declares.  Raises ValueError, naming the first that is wrong."""
    found: Figures = _take(document, Figures, "")
    _require({"stock", "ours"} <= found["drivers"].keys(), "drivers", "lacks stock or ours")
    _require(2 <= found["rounds"] <= MAX_ROUNDS, "rounds", "is out of range")

    if found["ciphers"]:
        modes = MODES.keys() - found["skipped"].keys()
        cases = itertools.product(modes, AES_BITS, OPS, SIZES)
        _one_of_each(found["ciphers"], "ciphers", ("mode", "aes_bits", "direction", "bytes"), cases)
        _one_of_each(
            found["keys"], "keys", ("mode", "aes_bits"), itertools.product(modes, AES_BITS)
        )
    if found["disks"]:
        cells = disks.cells(SETUPS.keys() - ({"camellia"} & found["skipped"].keys()))
        if any(row["setup"] in SAVED_SETUPS for row in found["disks"]):
            cells += [cell for cell in disks.cells(SAVED_SETUPS) if cell[0].endswith(cell[2])]
        _one_of_each(found["disks"], "disks", ("setup", "workload", "direction"), cells)
        _require(found["backing"] is not None, "backing", "is null")
        for number, row in enumerate(found["disks"]):
            whole = len(row["runs_mb_s"]) == found["rounds"] and all(row["runs_mb_s"])
            _require(whole, f"disks[{number}].runs_mb_s", "lacks a speed for each round")
    return found


def _require(holds: bool, field: str, complaint: str) -> None:
    if not holds:
        raise ValueError(f"{field.removeprefix('.')} {complaint}")


def _one_of_each(
    rows: Sequence[Mapping[str, object]],
    field: str,
    columns: Sequence[str],
    wanted: Iterable[tuple[object, ...]],
) -> None:
    found = {tuple(row[column] for column in columns) for row in rows}
    _require(found == set(wanted) and len(found) == len(rows), field, "has wrong or missing rows")


@cache
def _fields(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _take(value: Any, kind: Any, field: str) -> Any:
    """A copy of the value, which must be of that type."""
    if kind in NAMES:
        allowed = (int, float) if kind is float else (kind,)
        _require(type(value) in allowed, field, f"is not {NAMES[kind]}")
        if kind is str:
            _require(len(value) <= LONGEST_TEXT, field, "is too long")
        else:
            _require(value == 0 or SMALLEST <= value <= LARGEST, field, "is out of range")
        return value

    origin, inner = get_origin(kind), get_args(kind)
    if origin is Union:  # always with None
        return None if value is None else _take(value, inner[0], field)
    if origin is list:
        _require(isinstance(value, list), field, "is not a list")
        return [_take(item, inner[0], f"{field}[{n}]") for n, item in enumerate(value)]

    _require(isinstance(value, dict), field, "is not an object")
    if origin is dict:
        return {
            name: _take(item, inner[1], f"an entry of {field[1:]}") for name, item in value.items()
        }
    fields = _fields(kind)
    for name in fields:
        _require(name in value or name in kind.__optional_keys__, f"{field}.{name}", "is missing")
    return {n: _take(value[n], fields[n], f"{field}.{n}") for n in fields if n in value}
