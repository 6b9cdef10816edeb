# SPDX-License-Identifier: GPL-2.0-only
"""Every path against OpenSSL.  Touching a guard page ends the run with a fault."""

from collections import defaultdict
from itertools import pairwise, product

import pytest
import reference
from shipped import CONTINUE, DIRECTIONS, FROM_IV, KEY_LENGTHS, VECTOR_TWEAKS, Transform

# Three batches of the path's main loop, then a block and every tail.
LONGEST = defaultdict(lambda: 1568, soft=160, sse=416, avx=416, vaes256=800)


@pytest.mark.parametrize("length", [32, 64])
def test_the_reference_for_aes_192_agrees_with_openssl_elsewhere(length, direction, rng):
    for size in range(16, 100):
        case = direction, rng.randbytes(length), rng.randbytes(16), rng.randbytes(size)
        assert reference.xts_from_ecb(*case) == reference.xts(*case)


def test_every_length_against_each_guard_page(path, key, direction, rng):
    xts = Transform(path, key)
    for length in [*range(16, LONGEST[path] + 1), 512, 4095, 4096]:
        iv, data = rng.randbytes(16), rng.randbytes(length)
        expected = reference.xts(direction, key, iv, data)
        for side, in_place, tuning in product(("start", "end"), (False, True), (0, VECTOR_TWEAKS)):
            got = xts.crypt(direction, data, iv, FROM_IV | tuning, in_place=in_place, side=side)
            assert got == expected, (length, side, in_place, tuning)


def test_every_pair_of_alignments(path, direction, rng):
    key, iv = rng.randbytes(64), rng.randbytes(16)
    data = rng.randbytes(LONGEST[path] - 41)
    xts, expected = Transform(path, key), reference.xts(direction, key, iv, data)
    for gaps in product(range(64), repeat=2):
        assert xts.crypt(direction, data, iv, side="start", gaps=gaps) == expected, gaps
    for gap in range(64):
        assert xts.crypt(direction, data, iv, in_place=True, gaps=(gap, gap)) == expected, gap


def test_random_requests(path, rng):
    xts = Transform(path, bytes(32), capacity=20_000)
    for _ in range(300):
        key, iv = rng.randbytes(rng.choice(KEY_LENGTHS)), rng.randbytes(16)
        direction, data = rng.choice(DIRECTIONS), rng.randbytes(int(2 ** rng.uniform(4, 14)))
        xts.set_key(key)
        gaps = rng.randrange(64), rng.randrange(64)
        flags = FROM_IV | rng.choice((0, VECTOR_TWEAKS))
        got = xts.crypt(direction, data, iv, flags, in_place=rng.random() < 0.5, gaps=gaps)
        assert got == reference.xts(direction, key, iv, data), len(data)


def test_the_longest_data_unit(path, rng):
    key, iv, data = rng.randbytes(32), rng.randbytes(16), rng.randbytes(16 << 20)
    got = Transform(path, key, len(data)).crypt("encrypt", data, iv, in_place=True)
    same = got == reference.xts("encrypt", key, iv, data)
    assert same


def test_stealing_with_and_without_a_carry(path, key, direction, rng):
    xts = Transform(path, key)
    for length, carry in product(range(17, 32), (0, 1)):
        iv, data = rng.randbytes(16), rng.randbytes(length)
        while reference.tweaks(key, iv, 1)[0][15] >> 7 != carry:
            iv = rng.randbytes(16)
        expected = reference.xts(direction, key, iv, data)
        assert xts.crypt(direction, data, iv, in_place=True) == expected, (length, carry)


def test_a_data_unit_in_several_calls(path, key, direction, rng):
    xts = Transform(path, key)
    for _ in range(40):
        iv, data = rng.randbytes(16), rng.randbytes(rng.randrange(128, 4000))
        blocks = len(data) // 16
        unit = rng.choice([16, 128, 512]) if len(data) > 2600 else 16
        cuts = sorted(rng.sample(range(unit, 16 * blocks, unit), rng.randrange(1, 6)))
        tweaks = reference.tweaks(key, iv, blocks + 1)
        tweak, got = iv, b""
        for start, end in pairwise([0, *cuts, len(data)]):
            got += xts.crypt(direction, data[start:end], tweak, CONTINUE | FROM_IV * (not start))
            tweak = xts.iv.get()
            if end % 16 == 0:
                assert tweak == tweaks[end // 16], (cuts, end)
        assert got == reference.xts(direction, key, iv, data), cuts


def test_a_sector_from_its_tweak_with_a_prefetch_anywhere(path, key, direction, rng):
    xts = Transform(path, key)
    for length, ahead in product((512, 1024, 4096), (0, 2**47, 2**63, 2**64 - 64, xts.key.address)):
        iv, data = rng.randbytes(16), rng.randbytes(length)
        got = xts.crypt(direction, data, reference.tweaks(key, iv, 1)[0], flags=0, ahead=ahead)
        assert got == reference.xts(direction, key, iv, data), (length, ahead)
