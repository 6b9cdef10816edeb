# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's keyrings (linux/keyctl.h)."""

import ctypes
import os
import threading
from collections.abc import Callable
from contextlib import suppress

from ..libc import Call, syscall

KEYCTL_GET_KEYRING_ID = 0
KEYCTL_CLEAR = 7
KEYCTL_LINK = 8
KEYCTL_SEARCH = 10
KEYCTL_READ = 11
THREAD, PROCESS, SESSION, USER, USER_SESSION = -1, -2, -3, -4, -5
LARGEST_KEY = 32767


def read(kind: str, description: str) -> bytes:
    """The payload of a key in the session's or the user's keyrings, or in any beneath them."""
    wanted = (os.fsencode(kind), os.fsencode(description))
    # By default only a possessor may read a key, and a service's session does not link the user's.
    # So each search links its find into the thread's keyring.
    for keyring in (SESSION, USER):
        with suppress(OSError):
            return _payload(syscall(Call.KEYCTL, KEYCTL_SEARCH, keyring, *wanted, THREAD))
    return _payload(syscall(Call.KEYCTL, KEYCTL_SEARCH, USER_SESSION, *wanted, THREAD))


def _payload(key: int) -> bytes:
    buffer = ctypes.create_string_buffer(LARGEST_KEY)
    size = syscall(Call.KEYCTL, KEYCTL_READ, key, ctypes.addressof(buffer), LARGEST_KEY)
    return buffer.raw[:size]


def in_thread(work: Callable[[], int]) -> int:
    """Work in a thread that a signal can leave behind.  The keys that it gets become ours."""
    results = []

    def run() -> None:
        results.append(work())
        _try(KEYCTL_LINK, THREAD, PROCESS)

    _try(KEYCTL_GET_KEYRING_ID, PROCESS, True)  # only later threads share it
    (thread := threading.Thread(target=run, daemon=True)).start()
    thread.join()
    return results[0]


def clear() -> None:
    for keyring in (THREAD, PROCESS):
        _try(KEYCTL_CLEAR, keyring)


def _try(*args: int) -> None:
    with suppress(OSError):  # a kernel or a container without keyrings
        syscall(Call.KEYCTL, *args)
