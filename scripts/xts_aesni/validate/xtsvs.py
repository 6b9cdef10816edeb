# SPDX-License-Identifier: GPL-2.0-only
"""XTSVS request (.req) and response (.rsp) files: sections of cases made of NAME = VALUE lines."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from ..errors import Error
from ..kernel import afalg
from .case import MAX_ITEMS, Case, Field, VectorFile

NAMES = ("COUNT", "DataUnitLen", "Key", "i", "DataUnitSeqNumber", "PT", "CT")
SPELLING = {name.lower(): name for name in NAMES}
SECTION = re.compile(r"\[\s*(ENCRYPT|DECRYPT)\s*\]", re.IGNORECASE | re.ASCII)


class Record(NamedTuple):
    section: str
    line: int
    fields: dict[str, Field]


class Kept(NamedTuple):
    """What is kept of a record."""

    case: Case
    line: int
    serial: int  # its COUNT
    numbered: bool  # its tweak was a DataUnitSeqNumber


def parse(path: Path, text: str) -> VectorFile:
    if text.count("\n") > MAX_ITEMS:
        raise Error(f"{path}: has more than {MAX_ITEMS} lines, the limit for a vector file")
    entries = [_entry(path, record) for record in _records(path, text)]
    if not entries:
        raise Error(f"{path}: holds no test cases: expected an XTSVS file or an ACVP prompt")
    cases = [entry.case for entry in entries]

    # A .rsp that has lost its answers must not pass for a request.
    if path.suffix.lower() == ".rsp" or any(case.expected for case in cases):
        for case, line, _, _ in entries:
            if not case.expected and not case.unsupported:
                raise Error(
                    f"{path}, line {line}: this case has no {_roles(case.encrypt)[1]}, "
                    "which a response needs in every case"
                )
        return VectorFile("xtsvs", cases, ".rsp", None)

    header = [line for line in islice(_lines(text), entries[0].line) if line.startswith("#")]
    return VectorFile("xtsvs", cases, ".rsp", lambda got: _response(header, entries, got))


def _lines(text: str) -> Iterator[str]:
    return (line[0].strip() for line in re.finditer("^.*", text, re.MULTILINE))


def _roles(encrypt: bool) -> tuple[str, str]:
    """The field that is given, and the one that is asked for."""
    return ("PT", "CT") if encrypt else ("CT", "PT")


def _records(path: Path, text: str) -> Iterator[Record]:
    section = None
    record = None
    for number, line in enumerate(_lines(text), 1):
        line = line.partition("#")[0].strip()
        if not line:
            continue
        where = f"{path}, line {number}"
        word, equals, value = line.partition("=")
        name = SPELLING.get(word.strip().lower()) if equals else None
        heading = SECTION.fullmatch(line)

        if record and (heading or name == "COUNT"):
            yield record
            record = None
        if heading:
            section = heading[1].upper()
        elif not section:
            if name:  # anything else up here is a title
                raise Error(f"{where}: {name} comes before any [ENCRYPT] or [DECRYPT]")
        elif not name:
            raise Error(f"{where}: expected [ENCRYPT], [DECRYPT] or one of {' =, '.join(NAMES)} =")
        else:
            if name == "COUNT":
                record = Record(section, number, {})
            if not record:
                raise Error(f"{where}: {name} comes before its case's COUNT")
            if name in record.fields:
                raise Error(f"{where}: a second {name} in one case: is a COUNT missing?")
            record.fields[name] = Field(f"{where}: {name}", value.strip())
    if record:
        yield record


def _entry(path: Path, record: Record) -> Kept:
    section, line, fields = record
    given, asked = _roles(section == "ENCRYPT")
    for name in ("DataUnitLen", "Key", given):
        if name not in fields:
            raise Error(f"{path}, line {line}: this case has no {name}")
    if ("i" in fields) == ("DataUnitSeqNumber" in fields):
        raise Error(f"{path}, line {line}: this case needs one tweak, i or DataUnitSeqNumber")

    serial = fields["COUNT"].number()
    bits = fields["DataUnitLen"].unit_bits()
    unit = fields.get("DataUnitSeqNumber")
    answer = fields.get(asked)
    case = Case(
        name=f"[{section}] COUNT = {serial} (line {line})",
        encrypt=section == "ENCRYPT",
        bits=bits,
        unit_bits=bits,
        key=fields["Key"].hex((32, 64), "XTS-AES-128 or -256"),
        tweak=afalg.tweak(unit.number()) if unit else fields["i"].tweak(),
        given=fields[given].data(bits, "DataUnitLen"),
        expected=answer.data(bits, "DataUnitLen") if answer and answer.text.strip("?") else None,
    )
    return Kept(case, line, serial, numbered=unit is not None)


def _response(header: list[str], entries: list[Kept], answers: Mapping[str, bytes]) -> bytes:
    paragraphs = [header] if header else []
    for encrypt, section in groupby(entries, lambda entry: entry.case.encrypt):
        given, asked = _roles(encrypt)
        paragraphs.append(["[ENCRYPT]" if encrypt else "[DECRYPT]"])
        for case, _, serial, numbered in section:
            unit = int.from_bytes(case.tweak, "little")
            lines = [
                f"COUNT = {serial}",
                f"DataUnitLen = {case.bits}",
                f"Key = {case.key.hex()}",
                f"DataUnitSeqNumber = {unit}" if numbered else f"i = {case.tweak.hex()}",
                f"{given} = {case.given.hex()}",
            ]
            if case.unsupported:
                lines.append(f"# {asked} is unsupported: {case.unsupported}")
            else:
                lines.append(f"{asked} = {answers[case.name].hex()}")
            paragraphs.append(lines)
    # With NIST's own line ends.
    return "\r\n".join("\r\n".join(lines) + "\r\n" for lines in paragraphs).encode()
