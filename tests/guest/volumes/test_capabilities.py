# SPDX-License-Identifier: GPL-2.0-only
"""Root without its capabilities, as in a container or a hardened service."""

import ctypes
import struct

import pytest

from support.command import forked
from support.lab import stock, users

CAPABILITIES = {"NET_ADMIN": 12, "IPC_LOCK": 14, "SYS_ADMIN": 21}
VERSION_3 = 0x20080522


def without(capability):
    def drop():
        libc = ctypes.CDLL(None)
        header = ctypes.create_string_buffer(struct.pack("=Ii", VERSION_3, 0))
        sets = (ctypes.c_uint32 * 6)()
        assert libc.capget(header, sets) == 0
        sets[0] &= ~(1 << CAPABILITIES[capability])  # the effective set
        assert libc.capset(header, sets) == 0

    return drop


@pytest.mark.parametrize(
    ("capability", "line", "remedy"),
    [
        ("SYS_ADMIN", "switch data", "capabilities"),
        ("SYS_ADMIN", "verify data", "capabilities"),
        ("NET_ADMIN", "switch data", "outside any container"),
    ],
)
def test_a_missing_capability_takes_one_line(lab, capability, line, remedy):
    lab.plain("data", driver=stock())
    result = forked(*line.split(), prepare=without(capability))
    assert (result.code, result.err.count("\n"), users()) == (2, 1, 0), result
    assert remedy in result.err and "Errno" not in result.err


def test_a_switch_can_do_without_locked_memory(lab):
    lab.plain("data", driver=stock())
    assert (forked("switch", "data", prepare=without("IPC_LOCK")).code, users()) == (0, 1)
