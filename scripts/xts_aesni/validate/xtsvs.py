# SPDX-License-Identifier: GPL-2.0-only
"""XTSVS request (.req) and response (.rsp) files: sections of cases made of NAME = VALUE lines."""

import re
from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from ..errors import Error
from ..kernel import afalg
from .case import MAX_ITEMS, Answers, Case, Field, VectorFile

NAMES = ("COUNT", "DataUnitLen", "Key", "i", "DataUnitSeqNumber", "PT", "CT")
SPELLING = {name.lower(): name for name in NAMES}
ROLES = {"ENCRYPT": ("PT", "CT"), "DECRYPT": ("CT", "PT")}  # what is given, and what is asked for
SECTION = re.compile(r"\[\s*(ENCRYPT|DECRYPT)\s*\]", re.IGNORECASE | re.ASCII)


class Record(NamedTuple):
    section: str
    line: int
    fields: dict[str, Field]


def parse(path: Path, text: str) -> VectorFile:
    if text.count("\n") > MAX_ITEMS:
        raise Error(f"{path}: has more than {MAX_ITEMS} lines, the limit for a vector file")
    read = [(record, _case(path, record)) for record in _records(path, text)]
    if not (cases := [case for _, case in read]):
        raise Error(f"{path}: holds no test cases: expected an XTSVS file or an ACVP prompt")

    # A .rsp that has lost its answers must not pass for a request.
    if path.suffix.lower() == ".rsp" or any(case.expected for case in cases):
        for record, case in read:
            if not case.expected and not case.unsupported:
                lack = f"has no {ROLES[record.section][1]}, which a response needs in every case"
                raise Error(f"{path}, line {record.line}: this case {lack}")
        return VectorFile("xtsvs", cases, ".rsp", None)

    header = [line for line in islice(_lines(text), read[0][0].line) if line.startswith("#")]
    return VectorFile("xtsvs", cases, ".rsp", lambda got: _response(header, read, got))


def _lines(text: str) -> Iterator[str]:
    return (line[0].strip() for line in re.finditer("^.*", text, re.MULTILINE))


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


def _case(path: Path, record: Record) -> Case:
    section, line, fields = record
    given, asked = ROLES[section]
    for name in ("DataUnitLen", "Key", given):
        if name not in fields:
            raise Error(f"{path}, line {line}: this case has no {name}")
    if ("i" in fields) == ("DataUnitSeqNumber" in fields):
        raise Error(f"{path}, line {line}: this case needs one tweak, i or DataUnitSeqNumber")

    bits = fields["DataUnitLen"].unit_bits()
    unit, answer = fields.get("DataUnitSeqNumber"), fields.get(asked)
    return Case(
        name=f"[{section}] COUNT = {fields['COUNT'].number()} (line {line})",
        encrypt=section == "ENCRYPT",
        bits=bits,
        unit_bits=bits,
        key=fields["Key"].hex((32, 64), "XTS-AES-128 or -256"),
        tweak=afalg.tweak(unit.number()) if unit else fields["i"].tweak(),
        given=fields[given].data(bits, "DataUnitLen"),
        expected=answer.data(bits, "DataUnitLen") if answer and answer.text.strip("?") else None,
    )


def _response(header: list[str], read: list[tuple[Record, Case]], got: Answers) -> bytes:
    paragraphs = [header] if header else []
    for section, pairs in groupby(read, lambda pair: pair[0].section):
        given, asked = ROLES[section]
        paragraphs.append([f"[{section}]"])
        for (_, _, fields), case in pairs:
            unit = fields.get("DataUnitSeqNumber")
            lines = [
                f"COUNT = {fields['COUNT'].number()}",
                f"DataUnitLen = {case.bits}",
                f"Key = {case.key.hex()}",
                f"DataUnitSeqNumber = {unit.number()}" if unit else f"i = {case.tweak.hex()}",
                f"{given} = {case.given.hex()}",
            ]
            if case.unsupported:
                lines.append(f"# {asked} is unsupported: {case.unsupported}")
            else:
                lines.append(f"{asked} = {got[case.name].hex()}")
            paragraphs.append(lines)
    # With NIST's own line ends.
    return "\r\n".join("\r\n".join(lines) + "\r\n" for lines in paragraphs).encode()
