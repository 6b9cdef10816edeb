# SPDX-License-Identifier: GPL-2.0-only
"""Key wrapping as in the standard's example: XML Encryption, with AES-256-CBC and the IV first.

What is encrypted is the content of KeyValue, so the key's Base64 text rather than the key.
"""

from __future__ import annotations

import base64
import os
from pathlib import Path

from .. import files
from ..errors import Error
from . import aes
from .xmltree import from_base64

NAMESPACE = "http://www.w3.org/2001/04/xmlenc#"
ALGORITHM = NAMESPACE + "aes256-cbc"
BLOCK = 16


def read_key(path: Path) -> bytes:
    key = from_base64(files.decode(files.read(path, files.MIB, "a wrapping key")))
    if key is None or len(key) != 32:
        found = "is not Base64" if key is None else f"holds {len(key)} bytes"
        raise Error(
            f"{path}: {found}, but a wrapping key is 32 bytes in Base64, "
            "as from `openssl rand -base64 32`"
        )
    return key


def wrap(key: bytes, wrapping_key: bytes) -> bytes:
    # XML Encryption allows any padding.  This one lets `openssl enc -d` unwrap the key too.
    text, iv = base64.b64encode(key), os.urandom(BLOCK)
    count = BLOCK - len(text) % BLOCK
    return iv + aes.crypt(wrapping_key, text + bytes([count] * count), "CBC", iv)


def unwrap(wrapped: bytes, wrapping_key: bytes) -> bytes | None:
    """None for a wrong wrapping key.  There is no MAC, but noise does not pass for Base64."""
    text = aes.crypt(wrapping_key, wrapped[BLOCK:], "CBC", wrapped[:BLOCK], decrypt=True)
    count = text[-1]  # of the padding, whose other bytes are arbitrary
    if not 1 <= count <= BLOCK:
        return None
    return from_base64(text[:-count].decode("ascii", errors="replace"))
