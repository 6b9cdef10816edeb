# SPDX-License-Identifier: GPL-2.0-only
"""The two key expansions.  test_crypt.py shows that their round keys are AES's."""

from itertools import product

import pytest
from shipped import KEY_BYTES, KEY_LENGTHS, Transform


def test_both_give_the_same_bytes(aesni, key, rng):
    hard, soft = Transform(aesni, key), Transform("soft", key)
    edges = [bytes(len(key)), b"\xff" * len(key)]
    for raw in edges + [rng.randbytes(len(key)) for _ in range(300)]:
        hard.set_key(raw)
        soft.set_key(raw)
        assert hard.expanded() == soft.expanded(), raw.hex()


@pytest.fixture(params=["sse", "soft"])
def expansion(request):
    return "soft" if request.param == "soft" else request.getfixturevalue("aesni")


def test_a_raw_key_at_any_alignment_beside_a_guard_page(expansion, key):
    xts = Transform(expansion, key)
    expected = xts.expanded()
    for side, gap in product(("start", "end"), range(16)):
        xts.key.put(bytes(KEY_BYTES), side)
        xts.set_key(key, side, gap)
        assert xts.expanded() == expected, (side, gap)


def test_nothing_of_an_older_key_is_left(expansion, key, rng):
    for old_length in KEY_LENGTHS:
        xts = Transform(expansion, rng.randbytes(old_length))
        xts.set_key(key)
        assert xts.key.get() == Transform(expansion, key).key.get(), old_length
