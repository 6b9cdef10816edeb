# SPDX-License-Identifier: GPL-2.0-only
"""Read and write a key backup: IEEE 1619-2007's KeyBackup, or our own form for the rest.

Our form has another root, and neither KeyScope nor Transform, so no other reader can misread it.
"""

from __future__ import annotations

import base64
import os
import re
import shlex
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from .. import files
from ..errors import Error
from ..kernel.mapper import SECTOR
from ..luks.header import Header
from . import wrapping, xmltree
from .scope import KEY_BITS, UNIT_BITS, Origin, Scope, iv_of
from .xmltree import Element

STANDARD = "IEEE STD 1619-2007"
TRANSFORMS = {"XTS-AES-128": 256, "XTS-AES-256": 512}  # and the bits in their keys
OWN_ROOT = "DmCryptKeyBackup"
LUKS_MAGIC = b"LUKS\xba\xbe"
MAX_COMMENT = 1024  # bytes

# The format has no field for where the data starts, so our backups begin their Comment with it.
ORIGIN = re.compile(r"LUKS([12]) volume (\S+), data at sector ([0-9]{1,20})\.")

TEMPLATE = """\
<?xml version="1.0" encoding="UTF-8"?>
<{root}>
  <StructureID>
    <ID Encoding="Base64">{id}</ID>
    <Comment>{comment}</Comment>
  </StructureID>
{layout}
  <KeyMaterial>
    <KeyLength Encoding="Integer">{bits}</KeyLength>
    <KeyValue Encoding="Base64">{value}</KeyValue>
  </KeyMaterial>
</{root}>
"""
STANDARD_LAYOUT = """\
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
  </Transform>"""
OWN_LAYOUT = """\
  <Mapping>
    <Cipher>{scope.cipher}</Cipher>
    <IVOffset Encoding="Integer">{scope.start}</IVOffset>
    <SectorSize Encoding="Integer">{size}</SectorSize>
    <Sectors Encoding="Integer">{scope.units}</Sectors>
  </Mapping>"""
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


@dataclass(frozen=True)
class Backup:
    id: bytes
    comment: str | None
    standard: str | None  # None: our own form
    standard_comment: str | None
    scope: Scope
    key_bits: int
    wrapped: bool
    key: bytes | None = field(repr=False)  # None: wrapped, and read without the wrapping key

    @property
    def origin(self) -> Origin | None:
        """None unless `key export` wrote this backup."""
        found = ORIGIN.match(self.comment or "")
        return Origin(int(found[1]), found[2].lower(), int(found[3])) if found else None


def make_comment(origin: Origin, remark: str) -> str:
    opening = f"LUKS{origin.version} volume {origin.uuid}, data at sector {origin.offset}."
    comment = " ".join([opening, *remark.split()])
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
    bits = 8 * len(key)
    fits = (scope.step, scope.iv) == (1, "plain64") and bits in TRANSFORMS.values()
    root, layout = ("KeyBackup", STANDARD_LAYOUT) if fits else (OWN_ROOT, OWN_LAYOUT)
    size = scope.unit_bits // 8
    return TEMPLATE.format(
        root=root,
        id=base64.b64encode(os.urandom(16)).decode(),
        comment=escape(comment, quote=False),
        layout=layout.format(standard=STANDARD, scope=scope, half=bits // 2, size=size),
        bits=bits,
        value=value,
    ).encode()


def read(path: Path, wrapping_key: bytes | None) -> Backup:
    _refuse_header(path)
    root = xmltree.parse(path, files.read(path, files.MIB, "a key backup"))
    if root.name not in ("KeyBackup", OWN_ROOT):
        raise root.error("is not KeyBackup, so this is no IEEE 1619 key backup")

    structure = root.child("StructureID")
    identity = structure.child("ID").binary()
    if len(identity) != 16:
        raise structure.child("ID").error(f"holds {len(identity)} bytes, but must hold 16")

    material = root.child("KeyMaterial")
    length, value = material.child("KeyLength"), material.child("KeyValue")
    bits = length.integer()
    standard = None if root.name == OWN_ROOT else root.child("Standard")
    scope = _standard_scope(root, length) if standard else _own_scope(root, length)
    encrypted = value.optional("EncryptedData")
    key = _unwrap(encrypted, wrapping_key) if encrypted else value.binary()
    if key is not None and 8 * len(key) != bits:
        raise value.error(f"holds {8 * len(key)} bits, but KeyLength is {bits}")

    comment = structure.optional("Comment")
    standard_comment = standard.optional("StandardComment") if standard else None
    return Backup(
        id=identity,
        comment=comment.text() if comment else None,
        standard=standard.child("StandardNumber").text().upper() if standard else None,
        standard_comment=standard_comment.text() if standard_comment else None,
        scope=scope,
        key_bits=bits,
        wrapped=encrypted is not None,
        key=key,
    )


def _refuse_header(path: Path) -> None:
    if not (path.is_file() or path.is_block_device()):  # a pipe can be read only once
        return
    with path.open("rb") as file:
        if file.read(len(LUKS_MAGIC)) != LUKS_MAGIC:
            return
    name = shlex.quote(str(path))
    ways = f"If it is a detached header, use `sudo cryptsetup open --header {name} DEVICE NAME`"
    if Header(path).offset:  # or else there is no room for it on the device
        ways += (
            ". Only if it is a backup of a header that was on the device, put it back with "
            f"`sudo cryptsetup luksHeaderRestore DEVICE --header-backup-file {name}`"
        )
    raise Error(f"{path} is a LUKS header or volume, not a key backup. {ways}")


def _standard_scope(root: Element, key_length: Element) -> Scope:
    number = root.child("Standard").child("StandardNumber")
    if not re.fullmatch(r"IEEE STD\.? 1619(-[0-9]{4})?", number.text().upper()):
        raise number.error(f"must be {STANDARD}")
    name = root.child("Transform").child("TransformName")
    transform = name.text().upper()
    if transform not in TRANSFORMS:
        raise name.error(f"must be {' or '.join(TRANSFORMS)}")
    if (bits := key_length.integer()) != (wanted := TRANSFORMS[transform]):
        raise key_length.error(f"is {bits}, but {transform} has a key of {wanted} bits")

    parent = root.child("KeyScope")
    start, size, length = map(parent.child, ("KeyScopeStart", "DataUnitSize", "KeyScopeLength"))
    if size.integer() < 128:
        raise size.error(f"is {size.integer()} bits, but a data unit has at least 128")
    return _bounded(Scope(start.integer(), size.integer(), length.integer()), length)


def _own_scope(root: Element, key_length: Element) -> Scope:
    parent = root.child("Mapping")
    cipher, start, size, length = map(parent.child, ("Cipher", "IVOffset", "SectorSize", "Sectors"))
    if key_length.integer() not in KEY_BITS:
        raise key_length.error("must be 256, 384 or 512")
    if not (iv := iv_of(cipher.text()[:100].lower())):
        raise cipher.error("must be aes-xts-plain64, or AES-XTS with another of dm-crypt's IVs")
    if (bits := 8 * size.integer()) not in UNIT_BITS:
        raise size.error("must be 512, 1024, 2048 or 4096")
    return _bounded(Scope(start.integer(), bits, length.integer(), bits // 8 // SECTOR, iv), length)


def _bounded(scope: Scope, length: Element) -> Scope:
    if not scope.units:
        raise length.error("is 0, so the key covers no data")
    if scope.start + scope.units * scope.step > 1 << 128:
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
