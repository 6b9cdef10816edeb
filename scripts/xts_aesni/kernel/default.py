# SPDX-License-Identifier: GPL-2.0-only
"""The driver that dm-crypt gives a new volume."""

import socket
import struct

from . import drivers, netlink

CRYPTO_MSG_GETALG = 0x13
CRYPTO_ALG_ALLOCATES_MEMORY = 0x10000
REPLY = struct.Struct("=4xH10x192x12xI")  # nlmsghdr's type, and crypto_user_alg's flags

# Modules whose drivers never allocate, so that most machines need not load crypto_user to ask.
CPU_MODULES = (drivers.MODULE, "aesni_intel")


def driver() -> str | None:
    """The highest in priority, but for those that allocate memory, as some offload engines do."""
    for candidate in drivers.registered():
        if candidate.module in CPU_MODULES:
            return candidate.name
        try:
            if not flags(candidate.name) & CRYPTO_ALG_ALLOCATES_MEMORY:
                return candidate.name
        except OSError:
            break
    return None


def flags(name: str) -> int:
    body = netlink.ALGORITHM.pack(name.encode())
    size = netlink.HEADER.size + len(body)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, netlink.NETLINK_CRYPTO) as link:
        link.send(netlink.HEADER.pack(size, CRYPTO_MSG_GETALG, netlink.NLM_F_REQUEST) + body)
        kind, value = REPLY.unpack_from(link.recv(4096))
    if kind != CRYPTO_MSG_GETALG:
        raise OSError(f"the kernel would not describe {name}")
    return int(value)
