# SPDX-License-Identifier: GPL-2.0-only
"""libcryptsetup, from 2.3 on, and what it last complained of."""

import ctypes
import functools
import os
from ctypes import c_char_p, c_int, c_void_p

from ..errors import Error

CRYPT_LOG_ERROR = 1
RETURN_TEXT = ("crypt_get_type", "crypt_get_uuid", "crypt_get_cipher", "crypt_get_cipher_mode")

_complaints: list[str] = []


def _log(level: int, message: bytes, _: object) -> None:
    if level == CRYPT_LOG_ERROR:
        _complaints.append(message.decode(errors="replace").strip())


_log_callback = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(_log)


@functools.cache
def load() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libcryptsetup.so.12")
    except OSError as error:
        raise Error("libcryptsetup is missing: install the package cryptsetup-bin") from error
    for function in RETURN_TEXT:
        getattr(library, function).restype = c_char_p
    library.crypt_get_data_offset.restype = ctypes.c_uint64
    library.crypt_set_log_callback(None, _log_callback, None)
    return library


def has(function: str) -> bool:
    return hasattr(load(), function)


def call(function: str, *args: object) -> int:
    """Call a function that returns a negative errno on failure."""
    _complaints.clear()
    return int(getattr(load(), function)(*args))


def complaint(status: int) -> str:
    """Why the last call failed."""
    return " ".join(_complaints).rstrip(".") or os.strerror(-status)
