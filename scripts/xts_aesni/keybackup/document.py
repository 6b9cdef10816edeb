# SPDX-License-Identifier: GPL-2.0-only
"""Read and write the KeyBackup structure of IEEE 1619-2007."""

from __future__ import annotations

import base64
import os
import re
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import NamedTuple

from .. import files
from ..errors import Error
from . import wrapping, xmltree
from .xmltree import Element

STANDARD = "IEEE STD 1619-2007"
TRANSFORMS = {"XTS-AES-128": 256, "XTS-AES-256": 512}  # and the bits in their keys
MAX_COMMENT = 1024  # bytes

# The format has no field for where the data starts, so our backups begin their Comment with it.
ORIGIN = re.compile(
    r"LUKS(?P<version>[12]) volume (?P<uuid>\S+), data at sector (?P<offset>[0-9]{1,20})\."
)

TEMPLATE = """\
<?xml version="1.0" encoding="UTF-8"?>
<KeyBackup>
  <StructureID>
    <ID Encoding="Base64">{id}</ID>
    <Comment>{comment}</Comment>
  </StructureID>
  <Standard>
    <StandardNumber>{standard}</StandardNumber>
  </Standard>
  <KeyScope>
    <KeyScopeStart Encoding="Integer">{scope.start}</KeyScopeStart>
    <DataUnitSize Encoding="Integer">{scope.unit_bits}</DataUnitSize>
    <KeyScopeLength Encoding="Integer">{scope.units}</KeyScopeLength>
  </KeyScope>
  <Transform>
    <TransformName>XTS-AES-{half}</TransformName>
  </Transform>
  <KeyMaterial>
    <KeyLength Encoding="Integer">{bits}</KeyLength>
    <KeyValue Encoding="Base64">{value}</KeyValue>
  </KeyMaterial>
</KeyBackup>
"""
WRAPPED = """
      <xenc:EncryptedData xmlns:xenc="{namespace}"
          Type="{namespace}Content">
        <xenc:EncryptionMethod Algorithm="{algorithm}"/>
        <ds:KeyInfo xmlns:ds="http://www.w3.org/2000/09/xmldsig#">
          <ds:KeyName>WrapKey</ds:KeyName>
        </ds:KeyInfo>
        <xenc:CipherData>
          <xenc:CipherValue>{value}</xenc:CipherValue>
        </xenc:CipherData>
      </xenc:EncryptedData>
    """


class Scope(NamedTuple):
    start: int  # the first data unit's tweak
    unit_bits: int
    units: int


@dataclass(frozen=True)
class Backup:
    id: bytes
    comment: str | None
    standard: str
    standard_comment: str | None
    scope: Scope
    transform: str
    wrapped: bool
    key: bytes | None = field(repr=False)  # None: wrapped, and read without the wrapping key

    @property
    def key_bits(self) -> int:
        return TRANSFORMS[self.transform]

    @property
    def offset(self) -> int | None:
        """The 512-byte sector at which the data started, if `key export` wrote this backup."""
        origin = ORIGIN.match(self.comment or "")
        return int(origin["offset"]) if origin else None

    @property
    def version(self) -> int | None:
        """1 or 2, for LUKS1 or LUKS2, if `key export` wrote this backup."""
        origin = ORIGIN.match(self.comment or "")
        return int(origin["version"]) if origin else None

    @property
    def uuid(self) -> str | None:
        """That of the LUKS volume, if `key export` wrote this backup."""
        origin = ORIGIN.match(self.comment or "")
        return origin["uuid"].lower() if origin else None


def make_comment(version: int, uuid: str, offset: int, remark: str) -> str:
    comment = " ".join([f"LUKS{version} volume {uuid}, data at sector {offset}.", *remark.split()])
    if not comment.isprintable():
        raise Error("the comment holds a character that is not printable: remove it")
    if (excess := len(comment.encode()) - MAX_COMMENT) > 0:
        raise Error(f"the comment is {excess} bytes too long for the format: shorten it")
    return comment


def render(scope: Scope, comment: str, key: bytes, wrapping_key: bytes | None) -> bytes:
    value = base64.b64encode(wrapping.wrap(key, wrapping_key) if wrapping_key else key).decode()
    if wrapping_key:
        value = WRAPPED.format(
            namespace=wrapping.NAMESPACE, algorithm=wrapping.ALGORITHM, value=value
        )
    return TEMPLATE.format(
        id=base64.b64encode(os.urandom(16)).decode(),
        comment=escape(comment, quote=False),
        standard=STANDARD,
        scope=scope,
        half=4 * len(key),
        bits=8 * len(key),
        value=value,
    ).encode()


def read(path: Path, wrapping_key: bytes | None) -> Backup:
    root = xmltree.parse(path, files.read(path, files.MIB, "a key backup"))
    if root.name != "KeyBackup":
        raise root.error("is not KeyBackup, so this is no IEEE 1619 key backup")

    structure = root.child("StructureID")
    identity = structure.child("ID").binary()
    if len(identity) != 16:
        raise structure.child("ID").error(f"holds {len(identity)} bytes, but must hold 16")

    standard = root.child("Standard")
    number = standard.child("StandardNumber")
    if not re.fullmatch(r"IEEE STD\.? 1619(-[0-9]{4})?", number.text().upper()):
        raise number.error(f"must be {STANDARD}")

    name = root.child("Transform").child("TransformName")
    transform = name.text().upper()
    if transform not in TRANSFORMS:
        raise name.error(f"must be {' or '.join(TRANSFORMS)}")

    material = root.child("KeyMaterial")
    length, value = material.child("KeyLength"), material.child("KeyValue")
    bits = length.integer()
    if bits != TRANSFORMS[transform]:
        raise length.error(f"is {bits}, but {transform} has a key of {TRANSFORMS[transform]} bits")
    encrypted = value.optional("EncryptedData")
    key = _unwrap(encrypted, wrapping_key) if encrypted else value.binary()
    if key is not None and 8 * len(key) != bits:
        raise value.error(f"holds {8 * len(key)} bits, but KeyLength is {bits}")

    comment, standard_comment = structure.optional("Comment"), standard.optional("StandardComment")
    return Backup(
        id=identity,
        comment=comment.text() if comment else None,
        standard=number.text().upper(),
        standard_comment=standard_comment.text() if standard_comment else None,
        scope=_scope(root.child("KeyScope")),
        transform=transform,
        wrapped=encrypted is not None,
        key=key,
    )


def _scope(parent: Element) -> Scope:
    start, size, length = map(parent.child, ("KeyScopeStart", "DataUnitSize", "KeyScopeLength"))
    scope = Scope(start.integer(), size.integer(), length.integer())
    if scope.unit_bits < 128:
        raise size.error(f"is {scope.unit_bits} bits, but a data unit has at least 128")
    if not scope.units:
        raise length.error("is 0, so the key covers no data")
    if scope.start + scope.units > 1 << 128:
        raise length.error("runs past the last 128-bit tweak")
    return scope


def _unwrap(encrypted: Element, wrapping_key: bytes | None) -> bytes | None:
    method = encrypted.child("EncryptionMethod")
    if (algorithm := method.attributes.get("Algorithm", "not named")) != wrapping.ALGORITHM:
        raise method.error(f"is {algorithm[:80]}, but only {wrapping.ALGORITHM} is supported")
    value = encrypted.child("CipherData").child("CipherValue")
    wrapped = value.binary()
    if len(wrapped) % wrapping.BLOCK or len(wrapped) < 4 * wrapping.BLOCK:
        raise value.error(f"holds {len(wrapped)} bytes, which is not an IV and a key's AES blocks")
    if wrapping_key is None:
        return None
    key = wrapping.unwrap(wrapped, wrapping_key)
    if key is None:
        raise value.error("does not unwrap: the wrapping key is wrong, or the backup is damaged")
    return key
