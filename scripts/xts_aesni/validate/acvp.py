# SPDX-License-Identifier: GPL-2.0-only
"""ACVP-AES-XTS revisions 2.0 and 1.0: the registration, prompts, expected results and responses.

A file is a bare vector set, or an array in which a header (acvVersion, or a session's
details) comes before the sets.  A response has the shape of its prompt.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Error
from ..kernel import afalg
from .case import MAX_ITEMS, Answers, Case, Field, VectorFile

ALGORITHM = "ACVP-AES-XTS"
REPEATED = ("vsId", "algorithm", "revision", "isSample")  # in a response
MAX_DEPTH = 16  # NIST's files have 7 levels

# All that NIST allows, in whole bytes.  Its server picks no pair of lengths that would leave
# less than a block for the last data unit.
LENGTHS = [{"min": 128, "max": 65536, "increment": 8}]
CAPABILITIES = {
    "algorithm": ALGORITHM,
    "revision": "2.0",
    "direction": ["encrypt", "decrypt"],
    "keyLen": [128, 256],
    "tweakMode": ["hex", "number"],
    "payloadLen": LENGTHS,
    "dataUnitLen": LENGTHS,
    "dataUnitLenMatchesPayload": False,
}


class Node(NamedTuple):
    """A JSON object that can say where it is."""

    path: Path
    name: str  # vsId 5, tgId 1, tcId 10
    members: dict[str, Any]

    def field(self, member: str) -> Field:
        value = self.members.get(member)
        if value is None:
            raise Error(f"{self.path}: {self.name} has no {member}")
        label = f"{self.path}: {self.name}: {member}"
        if isinstance(value, (list, dict)):
            raise Error(f"{label} must be a single value")
        return Field(label, str(value))

    def choice(self, member: str, *choices: str) -> str:
        field = self.field(member)
        for choice in choices:
            if field.text.strip().lower() == choice.lower():
                return choice
        raise field.error(f"is {field.text[:40]!r}, but only {' or '.join(choices)} is supported")

    def children(self, member: str, serial: str) -> Iterator[Node]:
        children = self.members.get(member)
        if not isinstance(children, list) or not all(isinstance(c, dict) for c in children):
            raise Error(f"{self.path}: {self.name} has no list of {member}")
        for place, child in enumerate(children, 1):
            unnamed = Node(self.path, f"{self.name}, entry {place} of {member}", child)
            yield Node(self.path, f"{self.name}, {serial} {unnamed.field(serial).number()}", child)


class Group(NamedTuple):
    """What its tests share.  It is parsed once, as a field may be of any length."""

    encrypt: bool
    key_bits: int  # of each half
    hex_tweaks: bool
    bits: int | None  # None: each test has its own lengths


def parse(path: Path, text: str, results: tuple[Path, str] | None = None) -> VectorFile:
    """Read a prompt.  Its answers may be in it (an internal projection), or in `results`."""
    document = _load(path, text)
    sets = _vector_sets(path, document)
    tests = _tests(sets)
    if not any("key" in test.members for test in tests.values()):
        raise Error(f"{path}: holds no keys, so it is no prompt: if it is results, use --expected")

    answers = {}
    if results:
        answers = _tests(_vector_sets(results[0], _load(*results)))
        if extra := [name for name in answers if name not in tests]:
            raise Error(f"{results[0]}: {extra[0]} is not in {path}: is this another session's?")
        # A missing test is an empty one, which then lacks its answer.
        answers = {name: Node(results[0], name, {}) for name in tests} | answers
    elif any({"pt", "ct"} <= test.members.keys() for test in tests.values()):
        answers = tests
    cases = [
        _case(shared, test, answers.get(test.name))
        for vector_set in sets
        for shared, group in _groups(vector_set)
        for test in group.children("tests", "tcId")
    ]
    respond = None if answers else functools.partial(_response, document, sets)
    return VectorFile("acvp", cases, ".response.json", respond)


def _load(path: Path, text: str) -> object:
    # One of these comes before every value but the first.
    if sum(map(text.count, "[{,")) > MAX_ITEMS:
        raise Error(f"{path}: has more than {MAX_ITEMS} values, the limit for a vector file")
    try:
        document = json.loads(text, parse_int=_integer)
        _check_depth(document, MAX_DEPTH)
    except json.JSONDecodeError as error:
        found = repr(text[error.pos :][:12]) if error.pos < len(text) else "the end of the file"
        where = f"{path}, line {error.lineno}"
        raise Error(f"{where}: not valid JSON at {found}: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise Error(f"{path}: not ACVP: nested too deeply, or holds a huge number") from error
    return document


def _integer(digits: str) -> int:
    if len(digits) > 64:  # int() takes quadratic time
        raise ValueError
    return int(digits)


def _check_depth(value: object, levels: int) -> None:
    """A response repeats its prompt's header, indented, so depth would multiply its size."""
    if not levels:
        raise RecursionError
    if isinstance(value, (list, dict)):
        for child in value.values() if isinstance(value, dict) else value:
            _check_depth(child, levels - 1)


def _vector_sets(path: Path, document: Any) -> list[Node]:
    items = document if isinstance(document, list) else [document]
    sets = [item for item in items if isinstance(item, dict) and "testGroups" in item]
    if not sets:
        raise Error(f"{path}: not an ACVP vector set: it has no testGroups")
    numbers = (Node(path, "a vector set", each).field("vsId").number() for each in sets)
    return [Node(path, f"vsId {number}", each) for number, each in zip(numbers, sets)]


def _tests(sets: list[Node]) -> dict[str, Node]:
    tests = {}
    for vector_set in sets:
        for group in vector_set.children("testGroups", "tgId"):
            for test in group.children("tests", "tcId"):
                if test.name in tests:
                    raise Error(f"{test.path}: {test.name} occurs twice")
                tests[test.name] = test
    return tests


def _groups(vector_set: Node) -> Iterator[tuple[Group, Node]]:
    vector_set.choice("algorithm", ALGORITHM)
    revision = vector_set.choice("revision", "2.0", "1.0")
    for group in vector_set.children("testGroups", "tgId"):
        if "testType" in group.members:
            group.choice("testType", "AFT")
        shared = Group(
            encrypt=group.choice("direction", "encrypt", "decrypt") == "encrypt",
            key_bits=int(group.choice("keyLen", "128", "256")),
            hex_tweaks=group.choice("tweakMode", "hex", "number") == "hex",
            bits=group.field("payloadLen").unit_bits() if revision == "1.0" else None,
        )
        yield shared, group


def _case(group: Group, test: Node, answer: Node | None) -> Case:
    bits = group.bits or test.field("payloadLen").unit_bits()
    # NIST also sends payloads that are shorter than their data unit.
    unit_bits = group.bits or min(bits, test.field("dataUnitLen").unit_bits())
    given, asked = ("pt", "ct") if group.encrypt else ("ct", "pt")
    if group.hex_tweaks:
        tweak = test.field("tweakValue").tweak()
    else:
        tweak = afalg.tweak(test.field("sequenceNumber").number())
    key = test.field("key").hex((group.key_bits // 4,), f"keyLen {group.key_bits}")

    data = test.field(given).data(bits, "payloadLen")
    case = Case(test.name, group.encrypt, bits, unit_bits, key, tweak, data, None)
    if answer and not case.unsupported:
        return case._replace(expected=answer.field(asked).data(bits, "payloadLen"))
    return case


def _response(document: object, sets: list[Node], answers: Answers) -> bytes:
    by_identity = {id(each.members): each for each in sets}

    def answer_group(shared: Group, group: Node) -> object:
        asked = "ct" if shared.encrypt else "pt"
        tests = [
            {"tcId": test.members["tcId"], asked: answers[test.name].hex().upper()}
            for test in group.children("tests", "tcId")
            if test.name in answers
        ]
        return {"tgId": group.members["tgId"], "tests": tests}

    def answer(item: Any) -> object:
        if not (found := by_identity.get(id(item))):
            return item
        kept = {name: item[name] for name in REPEATED if name in item}
        return {**kept, "testGroups": [answer_group(*group) for group in _groups(found)]}

    response = list(map(answer, document)) if isinstance(document, list) else answer(document)
    return json.dumps(response, indent=2).encode() + b"\n"
