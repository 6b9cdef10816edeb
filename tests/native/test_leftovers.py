# SPDX-License-Identifier: GPL-2.0-only
"""What a call leaves in registers and on the stack, for the code that the proof does not cover."""

import ctypes

import pytest
from shipped import FROM_IV, Guarded, Transform, crypter, expander, function

GENERAL_BYTES = 9 * 8
VECTOR_BYTES = 16 * 16
STACK_BYTES = 8192


class Recorder:
    """Calls that all use the same addresses, so that only their secrets tell them apart."""

    def __init__(self):
        self.words, self.out, self.stack = Guarded(), Guarded(), Guarded(STACK_BYTES)
        self.general, self.vectors, self.stacks = set(), set(), set()

    def call(self, callee, *arguments):
        function("capture", 4)(
            callee,
            self.words.put(bytes((ctypes.c_uint64 * 8)(*arguments))),
            self.out.put(bytes(GENERAL_BYTES + VECTOR_BYTES)),
            self.stack.put(bytes(STACK_BYTES)) + STACK_BYTES,
        )
        self.general.add(self.out.get()[:GENERAL_BYTES])
        self.vectors.add(self.out.get()[GENERAL_BYTES:])
        self.stacks.add(self.stack.get())


def expansions(path, key, rng):
    xts, left = Transform(path, key), Recorder()
    for _ in range(8):
        left.call(expander(path), xts.key.address, xts.iv.put(rng.randbytes(len(key))), len(key))
    return left


def test_the_assemblys_key_expansion(aesni, key, rng):
    left = expansions(aesni, key, rng)
    assert len(left.general) == len(left.vectors) == len(left.stacks) == 1


# Here the C library's memcpy touches vector registers.  The kernel's does not.
def test_the_softwares_key_expansion(key, rng):
    left = expansions("soft", key, rng)
    assert len(left.general) == len(left.stacks) == 1


@pytest.mark.parametrize("length", [16, 31, 512, 521])
def test_a_request_in_software(direction, length, key, rng):
    xts, crypt, left = Transform("soft", key), crypter("soft", direction), Recorder()
    for _ in range(8):
        xts.set_key(rng.randbytes(len(key)))
        text, iv = xts.src.put(rng.randbytes(length)), xts.iv.put(rng.randbytes(16))
        left.call(crypt, xts.key.address, text, text, length, iv, 0, 0, FROM_IV)
    assert len(left.general) == len(left.stacks) == 1
