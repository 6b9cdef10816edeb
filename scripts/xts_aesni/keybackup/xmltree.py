# SPDX-License-Identifier: GPL-2.0-only
"""An XML file as elements that know their line.  No entity is expanded, and nothing fetched."""

import base64
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.parsers import expat

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from .. import files
from ..errors import Error

# Matches only where the declaration is in ASCII, with no byte-order mark to overrule it.
DECLARED = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["'](?!(?i:utf))([\w.:-]+)""")


@dataclass
class Element:
    path: Path
    line: int
    name: str  # without its prefix or namespace
    attributes: dict[str, str]
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list, repr=False)

    def error(self, problem: str) -> Error:
        return Error(f"{self.path}, line {self.line}: {self.name} {problem}")

    def optional(self, name: str) -> "Element | None":
        found = [child for child in self.children if child.name == name]
        if len(found) > 1:
            raise found[1].error(f"occurs twice in {self.name}")
        return found[0] if found else None

    def child(self, name: str) -> "Element":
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
    """The parser's target."""

    def __init__(self, path: Path, skipped_lines: int) -> None:
        self.skipped_lines = skipped_lines
        self.open = [Element(path, 0, "", {})]
        self.parser: Any = DefusedXMLParser(target=self)

    @property
    def line(self) -> int:
        return self.skipped_lines + int(self.parser.parser.CurrentLineNumber)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self.open[-1]
        local = {name.rpartition("}")[2]: value.strip() for name, value in attributes.items()}
        parent.children.append(Element(parent.path, self.line, tag.rpartition("}")[2], local))
        self.open.append(parent.children[-1])

    def data(self, text: str) -> None:
        self.open[-1].pieces.append(text)

    def end(self, _tag: str) -> None:
        self.open.pop()


def parse(path: Path, data: bytes) -> Element:
    # Editors change a file's encoding and leave its declaration, which expat would refuse.
    declared = DECLARED.match(data)
    encoding = declared[1].decode() if declared else None
    try:
        text = files.decode(data, encoding)
    except (LookupError, UnicodeError) as error:
        raise Error(f"{path}: its encoding, {encoding}, is unknown: save it as UTF-8") from error

    body = text.lstrip()
    builder = _Builder(path, text.count("\n", 0, len(text) - len(body)))
    try:
        builder.parser.feed(body)
        builder.parser.close()
    except DefusedXmlException as error:
        raise Error(
            f"{path}, line {builder.line}: declares an XML entity, which a key backup may not"
        ) from error
    except ParseError as error:
        line = builder.skipped_lines + error.position[0]
        problem = expat.ErrorString(error.code)
        raise Error(f"{path}, line {line}: not well-formed XML: {problem}") from error
    return builder.open[0].children[0]
