# SPDX-License-Identifier: GPL-2.0-only
"""Give the unknowns values, and AES's rounds their meaning.

The proof uses none of this.  It is how the models and the specification are
compared with real instructions and with OpenSSL.
"""

from functools import reduce
from operator import xor

from bits import IDENTITY, ONES, ROW


def _multiply(a, b):
    return 0 if not b else (a if b & 1 else 0) ^ _multiply(a << 1 ^ (a >> 7) * 0x11B, b >> 1)


def _make_sbox():
    powers = [1]
    while len(powers) < 255:
        powers.append(_multiply(powers[-1], 3))
    inverse = {0: 0} | {power: powers[-index] for index, power in enumerate(powers)}
    return [
        reduce(xor, (inverse[x] * 0x101 >> 8 - n & 255 for n in range(5)), 0x63) for x in range(256)
    ]


SBOX = _make_sbox()
INVERSE_SBOX = [SBOX.index(x) for x in range(256)]
PRODUCTS = {
    factor: [_multiply(x, factor) for x in range(256)] for factor in (1, 2, 3, 9, 11, 13, 14)
}


def mix_columns(state, inverse):
    factors = list(enumerate((14, 11, 13, 9) if inverse else (2, 3, 1, 1)))
    return bytes(
        reduce(xor, [PRODUCTS[factor][state[at & 12 | at + n & 3]] for n, factor in factors])
        for at in range(16)
    )


def aes_round(name, block):
    """What the instruction of that name does before it adds the round key."""
    inverse, state = name.startswith("aesdec"), block.to_bytes(16, "little")
    box, step = (INVERSE_SBOX, 13) if inverse else (SBOX, 5)
    state = bytes(box[state[at * step % 16]] for at in range(16))
    return int.from_bytes(state if name.endswith("last") else mix_columns(state, inverse), "little")


def evaluate(bits, values):
    """The integer that bits is, where values has each input's block under its name."""
    result = bits.constant
    for atom, matrix in bits.terms:
        if atom.argument is None:
            block = values[atom.name]
        elif atom in values:
            block = values[atom]
        else:
            block = values[atom] = aes_round(atom.name, evaluate(atom.argument, values))
        if matrix == IDENTITY:
            result ^= block
            continue
        for row in range(-(-matrix.bit_length() // ROW)):
            result ^= ((matrix & ONES & block).bit_count() & 1) << row
            matrix >>= ROW
    return result
