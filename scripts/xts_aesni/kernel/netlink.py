# SPDX-License-Identifier: GPL-2.0-only
"""The messages of the kernel's crypto_user interface (linux/cryptouser.h) that we send."""

from __future__ import annotations

import errno
import os
import socket
import struct

from ..errors import Error

NETLINK_CRYPTO = 21
CRYPTO_MSG_NEWALG = 0x10
CRYPTO_MSG_UPDATEALG = 0x12
CRYPTO_MSG_GETALG = 0x13
CRYPTOCFGA_PRIORITY_VAL = 1
NLM_F_REQUEST = 1
NLM_F_ACK = 4

HEADER = struct.Struct("=IHH8x")  # nlmsghdr: length, type, flags
ALGORITHM = struct.Struct("=64x64s64x16x")  # crypto_user_alg: the driver's name alone
PRIORITY = struct.Struct("=HHI")  # nlattr: length, type, value
DESCRIPTION = struct.Struct("=4xH10x192x12xI")  # nlmsghdr's type, and crypto_user_alg's flags


def update(driver: str, priority: int | None = None) -> None:
    """Drop the template instances cached on a driver, and set its priority if one is given.

    Open transforms are not affected.  A driver that has gone meanwhile is no error.
    """
    body = ALGORITHM.pack(driver.encode())
    if priority is not None:
        body += PRIORITY.pack(PRIORITY.size, CRYPTOCFGA_PRIORITY_VAL, priority)
    if (status := _change(CRYPTO_MSG_UPDATEALG, body)) not in (0, errno.ENOENT):
        raise Error(
            f"cannot change the priority of {driver} ({os.strerror(status)}): "
            "run this as root, outside any container"
        )


def instantiate(driver: str) -> None:
    """Have the kernel build a driver from its templates, if it can."""
    _change(CRYPTO_MSG_NEWALG, ALGORITHM.pack(driver.encode()))


def flags(driver: str) -> int:
    """A driver's cra_flags, which /proc/crypto leaves out."""
    reply = _send(CRYPTO_MSG_GETALG, NLM_F_REQUEST, ALGORITHM.pack(driver.encode()))
    kind, value = DESCRIPTION.unpack_from(reply)
    if kind != CRYPTO_MSG_GETALG:
        raise OSError(f"the kernel would not describe {driver}")
    return int(value)


def _change(kind: int, body: bytes) -> int:
    """Returns the kernel's error number, or 0."""
    try:
        reply = _send(kind, NLM_F_REQUEST | NLM_F_ACK, body)
    except OSError as error:
        raise Error(
            f"cannot change priorities ({error.strerror}): run `modprobe crypto_user`, "
            "or use a kernel with CONFIG_CRYPTO_USER"
        ) from error
    return -int(struct.unpack_from("=i", reply, HEADER.size)[0])


def _send(kind: int, wishes: int, body: bytes) -> bytes:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_CRYPTO) as link:
        link.send(HEADER.pack(HEADER.size + len(body), kind, wishes) + body)
        return link.recv(4096)
