# SPDX-License-Identifier: GPL-2.0-only
"""The two key expansions.  test_crypt.py shows that their round keys are AES's."""

from itertools import product

import pytest
from shipped import KEY_BYTES, KEY_LENGTHS, Guarded, Transform, expander, function

GENERAL_BYTES = 9 * 8
VECTOR_BYTES = 16 * 16
STACK_BYTES = 8192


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


def leftovers(xts, keys):
    """For each key, what expanding it leaves: general registers, vector registers, stack."""
    out, stack = Guarded(), Guarded(STACK_BYTES)
    for key in keys:
        function("capture", 6)(
            *(xts.key.address, xts.iv.put(key), len(key), expander(xts.path)),
            out.put(bytes(GENERAL_BYTES + VECTOR_BYTES)),
            stack.put(bytes(STACK_BYTES)) + STACK_BYTES,
        )
        yield out.get()[:GENERAL_BYTES], out.get()[GENERAL_BYTES:], stack.get()


def test_what_the_assembly_leaves_does_not_depend_on_the_key(aesni, key, rng):
    keys = [rng.randbytes(len(key)) for _ in range(8)]
    assert len(set(leftovers(Transform(aesni, key), keys))) == 1


def test_the_software_leaves_no_word_of_a_round_key(key):
    # C cannot wipe what the compiler spills, so this asks less.  Only the C library's
    # memcpy touches vector registers, and the kernel's does not.
    xts = Transform("soft", key)
    [(general, _, stack)] = leftovers(xts, [key])
    schedules = xts.expanded()[:-4]
    words = {schedules[at : at + 4] for at in range(0, len(schedules), 4)} - {bytes(4)}
    assert any(stack)
    assert [word for word in words if word in general or word in stack] == []
