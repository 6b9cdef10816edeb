# SPDX-License-Identifier: GPL-2.0-only
"""Put a LUKS2 volume's key in this thread's keyring, through libcryptsetup.

The key goes from the library straight to the kernel, and the keyring dies with the thread.
"""

import ctypes
import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from ..errors import Error, Exit
from ..libc import Call, syscall

ANY = -1  # key slot or token
CRYPT_ACTIVATE_KEYRING_KEY = 1 << 11
CRYPT_LOG_ERROR = 1
KEYCTL_CLEAR = 7
KEY_SPEC_THREAD_KEYRING = -1

REENCRYPTING = "it is being reencrypted: let `cryptsetup reencrypt` finish first"

_complaints: list[str] = []


def _log(level: int, message: bytes, _: object) -> None:
    if level == CRYPT_LOG_ERROR:
        _complaints.append(message.decode(errors="replace").strip())


_log_callback = ctypes.CFUNCTYPE(None, c_int, c_char_p, c_void_p)(_log)


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libcryptsetup.so.12")
    except OSError as error:
        raise Error("libcryptsetup is missing: install the package cryptsetup-bin") from error
    library.crypt_get_type.restype = c_char_p
    library.crypt_set_log_callback(None, _log_callback, None)
    # With locking on, merely loading a header rewrites a copy that is damaged or out of date.
    library.crypt_metadata_locking(None, 0)
    return library


class Header:
    """Both methods return a key slot, or a negative errno.  With no name, they open nothing."""

    def __init__(self, handle: c_void_p) -> None:
        self.handle = handle

    def try_passphrase(self, passphrase: bytes, slot: int) -> int:
        _complaints.clear()
        secret = (passphrase, c_size_t(len(passphrase)))
        unlock = _library().crypt_activate_by_passphrase
        return int(unlock(self.handle, None, slot, *secret, CRYPT_ACTIVATE_KEYRING_KEY))

    def try_token(self, token: int, pin: bytes | None = None) -> int:
        _complaints.clear()
        secret = (pin, c_size_t(len(pin or b"")))
        unlock = _library().crypt_activate_by_token_pin
        return int(
            unlock(self.handle, None, None, token, *secret, None, CRYPT_ACTIVATE_KEYRING_KEY)
        )


def complaint(status: int) -> str:
    """Why the last attempt failed."""
    return " ".join(_complaints).rstrip(".") or os.strerror(-status)


@contextmanager
def header(volume: str, detached: Sequence[str]) -> Iterator[Header]:
    """The header with the volume's UUID.  Any key that it unlocks is dropped as the block ends."""
    library = _library()
    for path in (*map(os.fsencode, detached), None):
        handle = c_void_p()
        if library.crypt_init_by_name_and_header(ctypes.byref(handle), os.fsencode(volume), path):
            continue
        try:
            if library.crypt_get_type(handle) == b"LUKS2":
                if library.crypt_reencrypt_status(handle, None):
                    raise Error(REENCRYPTING, Exit.FINDING)
                yield Header(handle)
                return
        finally:
            library.crypt_free(handle)
            with suppress(OSError):
                syscall(Call.KEYCTL, KEYCTL_CLEAR, KEY_SPEC_THREAD_KEYRING)
    where = f"neither in {', '.join(detached)} nor" if detached else "not"
    raise Error(f"its LUKS2 header is {where} on its device: name the right one with --header")
