# SPDX-License-Identifier: GPL-2.0-only
"""An XML file as elements that know their line.  No entity is expanded, and nothing fetched."""

from __future__ import annotations

import base64
import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from .. import files
from ..errors import Error

MAX_ITEMS = 1000  # of elements and declared attributes; a backup and its DTD have 30


@dataclass
class Element:
    path: Path
    line: int
    name: str  # without its prefix or namespace
    attributes: dict[str, str]
    children: list[Element] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list, repr=False)

    def error(self, problem: str) -> Error:
        return Error(f"{self.path}, line {self.line}: {self.name[:64]} {problem}")

    def optional(self, name: str) -> Element | None:
        found = [child for child in self.children if child.name == name]
        if len(found) > 1:
            raise found[1].error(f"occurs twice in {self.name}")
        return found[0] if found else None

    def child(self, name: str) -> Element:
        if found := self.optional(name):
            return found
        raise self.error(f"has no {name}")

    def text(self, encoding: str | None = None) -> str:
        if self.children:
            raise self.children[0].error(f"does not belong in {self.name}")
        if encoding and self.attributes.get("Encoding", encoding).lower() != encoding.lower():
            raise self.error(f'must have Encoding="{encoding}"')
        return " ".join("".join(self.pieces).split())

    def integer(self) -> int:
        text = self.text("Integer")
        if not re.fullmatch("[0-9]{1,64}", text) or int(text) >> 128:
            raise self.error("must be a decimal number of at most 128 bits")
        return int(text)

    def binary(self) -> bytes:
        data = from_base64(self.text("Base64"))
        if data is None:
            raise self.error("is not valid Base64")
        return data


def from_base64(text: str) -> bytes | None:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return None


def parse(path: Path, data: bytes) -> Element:
    """Drives expat itself, since ElementTree and defusedxml let a small file fill the memory.

    They copy a namespace into every name that uses it, and a DTD's defaults into every element.
    """
    # Given text, expat ignores the declared encoding, which an editor may have outdated.
    body = (text := files.decode(data)).lstrip()
    skipped, items = text.count("\n", 0, len(text) - len(body)), itertools.count(1)
    parser = expat.ParserCreate()  # with no separator, it ignores namespaces
    unclosed = [Element(path, 0, "", {})]

    def refuse(problem: str) -> NoReturn:
        raise Error(f"{path}, line {skipped + parser.CurrentLineNumber}: {problem}")

    def count(*_: object) -> None:
        if next(items) > MAX_ITEMS:
            refuse(f"over {MAX_ITEMS} elements and declarations, the limit for a key backup")

    def start(tag: str, attributes: dict[str, str]) -> None:
        count()
        local = {name.rpartition(":")[2]: value.strip() for name, value in attributes.items()}
        element = Element(path, skipped + parser.CurrentLineNumber, tag.rpartition(":")[2], local)
        unclosed[-1].children.append(element)
        unclosed.append(element)

    parser.specified_attributes = parser.buffer_text = True
    parser.StartElementHandler, parser.AttlistDeclHandler = start, count
    parser.EndElementHandler = lambda _: unclosed.pop()
    parser.CharacterDataHandler = lambda piece: unclosed[-1].pieces.append(piece)
    parser.EntityDeclHandler = lambda *_: refuse("declares an XML entity, which a backup may not")
    parser.SkippedEntityHandler = lambda *_: refuse("not well-formed XML: undefined entity")
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        refuse(f"not well-formed XML: {expat.ErrorString(error.code)}")
    return unclosed[0].children[0]
