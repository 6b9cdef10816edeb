# SPDX-License-Identifier: GPL-2.0-only
"""xts(aes) on one named kernel driver, through an AF_ALG socket."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from socket import SOL_SOCKET

from ..errors import Error, Unavailable
from . import drivers

# A data unit must reach the driver as one request, so it must fit the socket's buffers.
MAX_UNIT = 64 * 1024
PAGE = 4096
NEEDS = "this needs the module algif_skcipher, and crypto.af_alg_restrict below 2"
TRIES = 3


def tweak(number: int) -> bytes:
    """The tweak of the data unit with that number, which is also dm-crypt's plain64."""
    return number.to_bytes(16, "little")


def _bound(name: str) -> socket.socket:
    try:
        link = socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)
        link.bind(("skcipher", name))
    except OSError as error:
        raise Unavailable(f"AF_ALG will not give us {name} ({error.strerror}): {NEEDS}") from error
    return link


def require() -> None:
    _bound(drivers.XTS).close()


def by_priority(expected: str) -> socket.socket:
    """Ask for xts(aes), as cryptsetup does, and see that this driver gains a user."""
    for _ in range(TRIES):  # as others' opening and closing can hide that
        before = drivers.registered()
        link = _bound(drivers.XTS)
        if (risen := drivers.gained_users(before)) == [expected]:
            return link
        link.close()
    raise Error(
        f"AF_ALG got {' or '.join(risen) or 'another driver'}, not {expected}: stop whatever else "
        "is setting priorities; from Linux 7.3, it also takes only synchronous drivers"
    )


def transform(driver: str) -> socket.socket:
    """One that stays on its driver until it is closed."""
    drivers.named(driver)
    try:
        return _bound(driver)
    except Unavailable:  # Linux 7.3 refuses drivers' names
        require()  # before any priority is raised
        with nullcontext() if drivers.registered()[0].name == driver else drivers.on_top(driver):
            return by_priority(driver)


def crypt(
    link: socket.socket, key: bytes, encrypt: bool, units: Iterable[tuple[bytes, bytes]]
) -> Iterator[bytes]:
    """`units` have a tweak each.  A key or a request that the driver refuses raises OSError."""
    operation = socket.ALG_OP_ENCRYPT if encrypt else socket.ALG_OP_DECRYPT
    link.setsockopt(socket.SOL_ALG, socket.ALG_SET_KEY, key)
    with link.accept()[0] as requests:
        room = min(requests.getsockopt(SOL_SOCKET, s) for s in (socket.SO_SNDBUF, socket.SO_RCVBUF))
        for iv, unit in units:
            # With too little room the kernel would block for ever, or cut the unit in two.
            if len(unit) + 2 * PAGE > room:
                raise Error(
                    f"a data unit of {len(unit)} bytes does not fit a socket's buffer: "
                    "raise net.core.wmem_default and net.core.rmem_default"
                )
            requests.sendmsg_afalg([unit], op=operation, iv=iv)
            yield requests.recv(len(unit))
