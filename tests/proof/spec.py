# SPDX-License-Identifier: GPL-2.0-only
"""What the assembly must compute: XTS-AES, from IEEE 1619's clause 5 and FIPS 197.

Bit n of a block is bit n % 8 of its byte n // 8.  `keys` is a tuple of round keys.
`direction` is "enc", or "dec" for the equivalent inverse cipher.
"""

from functools import cache

from bits import apply, part, shift, times


@cache
def aes(direction, keys, block):
    block ^= keys[0]
    for key in keys[1:-1]:
        block = apply(f"aes{direction}", block) ^ key
    return apply(f"aes{direction}last", block) ^ keys[-1]


def first_tweak(tweak_keys, iv):
    return aes("enc", tweak_keys, iv)


@cache
def double(tweak):
    """Multiply by x, modulo x^128 + x^7 + x^2 + x + 1."""
    return shift(part(tweak, 0, 127), 1) ^ times(part(tweak, 127, 1), 0x87)


@cache
def xex(direction, keys, tweak, block):
    return aes(direction, keys, block ^ tweak) ^ tweak


def xts(direction, keys, tweak, blocks, tail):
    """Return the output blocks and, if there was no stealing, the next block's tweak.

    Unless `tail` is 0, the last block has only that many bits.
    """
    out = []
    for block in blocks[:-2] if tail else blocks:
        out.append(xex(direction, keys, tweak, block))
        tweak = double(tweak)
    if not tail:
        return out, tweak

    first, second = (tweak, double(tweak)) if direction == "enc" else (double(tweak), tweak)
    whole = xex(direction, keys, first, blocks[-2])
    filled = blocks[-1] ^ shift(part(whole, tail, 128 - tail), tail)
    return [*out, xex(direction, keys, second, filled), part(whole, 0, tail)], None
