# SPDX-License-Identifier: GPL-2.0-only
"""ACVP-AES-XTS revision 1.0: prompts, expected results and responses.

A file is a bare vector set, or an array in which a header (acvVersion, or a session's
details) comes before the sets.  A response has the shape of its prompt.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from ..errors import Error
from ..kernel import afalg
from .case import Case, Field, VectorFile

Object = dict[str, Any]


class Node(NamedTuple):
    """A JSON object that can say where it is."""

    path: Path
    name: str  # vsId 5, tgId 1, tcId 10
    members: Object

    def field(self, member: str) -> Field:
        value = self.members.get(member)
        if value is None:
            raise Error(f"{self.path}: {self.name} has no {member}")
        return Field(f"{self.path}: {self.name}: {member}", str(value))

    def choice(self, member: str, *choices: str) -> str:
        field = self.field(member)
        for choice in choices:
            if field.text.strip().lower() == choice.lower():
                return choice
        raise field.error(f"is {field.text[:40]!r}, but only {' or '.join(choices)} is supported")

    def children(self, member: str, serial: str) -> Iterator["Node"]:
        children = self.members.get(member)
        if not isinstance(children, list) or not all(isinstance(c, dict) for c in children):
            raise Error(f"{self.path}: {self.name} has no list of {member}")
        for place, child in enumerate(children, 1):
            unnamed = Node(self.path, f"{self.name}, entry {place} of {member}", child)
            yield Node(self.path, f"{self.name}, {serial} {unnamed.field(serial).number()}", child)

    def tests(self) -> Iterator[tuple["Node", "Node"]]:
        for group in self.children("testGroups", "tgId"):
            for test in group.children("tests", "tcId"):
                yield group, test


def parse(path: Path, text: str, results: tuple[Path, str] | None = None) -> VectorFile:
    """Read a prompt.  Its answers may be in it (an internal projection), or in `results`."""
    document = _load(path, text)
    sets = _vector_sets(path, document)
    tests = _tests(sets)
    if not any("key" in test.members for _, test in tests.values()):
        raise Error(f"{path}: holds no keys, so it is no prompt: if it is results, use --expected")
    for vector_set in sets:
        vector_set.choice("algorithm", "ACVP-AES-XTS")
        vector_set.choice("revision", "1.0")

    if results:
        answers = _tests(_vector_sets(results[0], _load(*results)))
        if extra := [name for name in answers if name not in tests]:
            raise Error(f"{results[0]}: {extra[0]} is not in {path}: is this another session's?")
        # A missing test is an empty one, which then lacks its answer.
        sources = {name: Node(results[0], name, {}) for name in tests}
        sources |= {name: test for name, (_, test) in answers.items()}
    elif any({"pt", "ct"} <= test.members.keys() for _, test in tests.values()):
        sources = {name: test for name, (_, test) in tests.items()}
    else:
        cases = [_case(group, test, None) for group, test in tests.values()]
        return VectorFile(
            "acvp", cases, ".response.json", lambda got: _response(path, document, got)
        )
    cases = [_case(group, test, sources[name]) for name, (group, test) in tests.items()]
    return VectorFile("acvp", cases, ".response.json", None)


def _load(path: Path, text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise Error(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise Error(f"{path}: not ACVP: nested too deeply, or holds a huge number") from error


def _is_set(item: object) -> TypeGuard[Object]:
    return isinstance(item, dict) and "testGroups" in item


def _vector_set(path: Path, members: Object) -> Node:
    return Node(path, f"vsId {Node(path, 'a vector set', members).field('vsId').number()}", members)


def _vector_sets(path: Path, document: object) -> list[Node]:
    items = document if isinstance(document, list) else [document]
    sets = [_vector_set(path, item) for item in items if _is_set(item)]
    if not sets:
        raise Error(f"{path}: not an ACVP vector set: it has no testGroups")
    return sets


def _tests(sets: list[Node]) -> dict[str, tuple[Node, Node]]:
    tests = {}
    for vector_set in sets:
        for group, test in vector_set.tests():
            if test.name in tests:
                raise Error(f"{test.path}: {test.name} occurs twice")
            tests[test.name] = group, test
    return tests


def _case(group: Node, test: Node, answer: Node | None) -> Case:
    encrypt = group.choice("direction", "encrypt", "decrypt") == "encrypt"
    given, asked = ("pt", "ct") if encrypt else ("ct", "pt")
    if "testType" in group.members:
        group.choice("testType", "AFT")
    half = int(group.choice("keyLen", "128", "256"))
    bits = group.field("payloadLen").unit_bits()
    if group.choice("tweakMode", "hex", "number") == "hex":
        tweak = test.field("tweakValue").tweak()
    else:
        tweak = afalg.tweak(test.field("sequenceNumber").number())
    key = test.field("key").hex((half // 4,), f"keyLen {half}")

    data = test.field(given).data(bits, "payloadLen")
    case = Case(test.name, encrypt, bits, key, tweak, data, None)
    if answer and not case.unsupported:
        return case._replace(expected=answer.field(asked).data(bits, "payloadLen"))
    return case


def _response(path: Path, document: Any, answers: Mapping[str, bytes]) -> bytes:
    def answer_group(group: Node) -> Object:
        asked = "ct" if group.choice("direction", "encrypt", "decrypt") == "encrypt" else "pt"
        tests = [
            {"tcId": test.members["tcId"], asked: answers[test.name].hex().upper()}
            for test in group.children("tests", "tcId")
            if test.name in answers
        ]
        return {"tgId": group.members["tgId"], "tests": tests}

    def answer(item: Any) -> Any:
        if not _is_set(item):
            return item
        kept = ("vsId", "algorithm", "revision", "isSample")
        groups = _vector_set(path, item).children("testGroups", "tgId")
        return {
            **{member: item[member] for member in kept if member in item},
            "testGroups": [answer_group(group) for group in groups],
        }

    response = list(map(answer, document)) if isinstance(document, list) else answer(document)
    return json.dumps(response, indent=2).encode() + b"\n"
