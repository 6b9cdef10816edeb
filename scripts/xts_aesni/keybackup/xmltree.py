# SPDX-License-Identifier: GPL-2.0-only
"""An XML file as elements that know their line.  No entity is expanded, and nothing fetched."""

from __future__ import annotations

import base64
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


class _Builder:
    """Drives expat itself, since ElementTree and defusedxml let a small file fill the memory.

    They copy a namespace into every name that uses it, and a DTD's defaults into every element.
    """

    def __init__(self, path: Path, skipped_lines: int) -> None:
        self.path = path
        self.skipped_lines = skipped_lines
        self.items = 0
        self.open = [Element(path, 0, "", {})]
        self.parser = expat.ParserCreate()  # with no separator, it ignores namespaces
        self.parser.specified_attributes = True
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self.start
        self.parser.EndElementHandler = lambda _: self.open.pop()
        self.parser.CharacterDataHandler = lambda text: self.open[-1].pieces.append(text)
        self.parser.AttlistDeclHandler = lambda *_: self.count()
        self.parser.EntityDeclHandler = lambda *_: self.refuse(
            "declares an XML entity, which a key backup may not"
        )
        self.parser.SkippedEntityHandler = lambda *_: self.refuse(
            "not well-formed XML: undefined entity"
        )

    @property
    def line(self) -> int:
        return self.skipped_lines + self.parser.CurrentLineNumber

    def refuse(self, problem: str) -> NoReturn:
        raise Error(f"{self.path}, line {self.line}: {problem}")

    def count(self) -> None:
        self.items += 1
        if self.items > MAX_ITEMS:
            self.refuse(f"over {MAX_ITEMS} elements and declarations, the limit for a key backup")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.count()
        local = {name.rpartition(":")[2]: value.strip() for name, value in attributes.items()}
        element = Element(self.path, self.line, tag.rpartition(":")[2], local)
        self.open[-1].children.append(element)
        self.open.append(element)


def parse(path: Path, data: bytes) -> Element:
    # Given text, expat ignores the declared encoding, which an editor may have outdated.
    text = files.decode(data)
    body = text.lstrip()
    builder = _Builder(path, text.count("\n", 0, len(text) - len(body)))
    try:
        builder.parser.Parse(body, True)
    except expat.ExpatError as error:
        builder.refuse(f"not well-formed XML: {expat.ErrorString(error.code)}")
    return builder.open[0].children[0]
