# SPDX-License-Identifier: GPL-2.0-only
"""xts(aes) on one named kernel driver, through an AF_ALG socket."""

from __future__ import annotations

import errno
import socket
from contextlib import nullcontext

from ..errors import Error
from . import drivers

# A data unit must reach the driver as one request, so it must fit the socket's buffers.
MAX_UNIT = 64 * 1024
PAGE = 4096


def tweak(number: int) -> bytes:
    """The tweak of the data unit with that number, which is also dm-crypt's plain64."""
    return number.to_bytes(16, "little")


class Xts:
    """A transform that stays on its driver until closed.  Its key may change at any time.

        with Xts("xts_aesni_avx", key) as xts:
            plaintext = xts.decrypt(tweak(sector), ciphertext)

    A key or a request that the driver refuses raises OSError.
    """

    def __init__(self, driver: str, key: bytes | None = None) -> None:
        self.driver = driver
        self._requests: socket.socket | None = None
        self._room = 0
        drivers.named(driver)
        try:
            self._transform = socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)
        except OSError as error:
            raise Error(
                f"cannot reach the kernel's ciphers through AF_ALG ({error.strerror}): this needs "
                "the module algif_skcipher, and crypto.af_alg_restrict below 2"
            ) from error
        try:
            if not (self._bind(driver) or self._bind_by_priority()):
                raise Error(
                    f"AF_ALG would not give us {driver}: this needs the module algif_skcipher, "
                    "and from Linux 7.3 a synchronous driver"
                )
            if key is not None:
                self.set_key(key)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Xts:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._end_requests()
        self._transform.close()

    def set_key(self, key: bytes) -> None:
        self._end_requests()  # the kernel refuses a new key while they are open
        self._transform.setsockopt(socket.SOL_ALG, socket.ALG_SET_KEY, key)
        self._requests, _ = self._transform.accept()
        buffers = (socket.SO_SNDBUF, socket.SO_RCVBUF)
        self._room = min(self._requests.getsockopt(socket.SOL_SOCKET, size) for size in buffers)

    def encrypt(self, iv: bytes, unit: bytes | memoryview) -> bytes:
        return self._crypt(socket.ALG_OP_ENCRYPT, iv, unit)

    def decrypt(self, iv: bytes, unit: bytes | memoryview) -> bytes:
        return self._crypt(socket.ALG_OP_DECRYPT, iv, unit)

    def _bind(self, name: str) -> bool:
        try:
            self._transform.bind(("skcipher", name))
        except FileNotFoundError:
            return False
        return True

    def _bind_by_priority(self) -> bool:
        """Linux 7.3 refuses drivers' names.  So ask for xts(aes) while this driver is on top."""
        first = drivers.registered()[0].name == self.driver
        with nullcontext() if first else drivers.on_top(self.driver):
            before = drivers.registered()
            # AF_ALG passes over some kinds of driver, so see that this one gained a user.
            return self._bind(drivers.XTS) and self.driver in drivers.gained_users(before)

    def _end_requests(self) -> None:
        if self._requests:
            self._requests.close()
            self._requests = None

    def _crypt(self, operation: int, iv: bytes, unit: bytes | memoryview) -> bytes:
        if not self._requests:
            raise OSError(errno.ENOKEY, "no key is set")
        # With too little room the kernel would block for ever, or cut the unit in two.
        if len(unit) + 2 * PAGE > self._room:
            raise Error(
                f"a data unit of {len(unit)} bytes does not fit a socket's buffer: "
                "raise net.core.wmem_default and net.core.rmem_default"
            )
        self._requests.sendmsg_afalg([unit], op=operation, iv=iv)
        return self._requests.recv(len(unit))
