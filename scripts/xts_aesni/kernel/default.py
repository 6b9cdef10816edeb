# SPDX-License-Identifier: GPL-2.0-only
"""The driver that dm-crypt gives a new volume."""

from __future__ import annotations

from . import drivers, netlink

CRYPTO_ALG_ALLOCATES_MEMORY = 0x10000


def driver() -> str | None:
    """The highest in priority, but for those that allocate memory, as some offload engines do."""
    for candidate in drivers.registered():
        # These never allocate, so most machines need not load crypto_user to ask.
        if candidate.ours or candidate.stock:
            return candidate.name
        try:
            if not netlink.flags(candidate.name) & CRYPTO_ALG_ALLOCATES_MEMORY:
                return candidate.name
        except OSError:
            break
    return None
