# SPDX-License-Identifier: GPL-2.0-only
"""src/next_sector.h: right in any order of sectors, and predicting those that come in order."""

import ctypes

import pytest
import reference
from shipped import DIRECTIONS, Transform, crypter, function

SPY = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6)


class Disk:
    """A key and its slot, which starts empty."""

    def __init__(self, path, rng):
        self.rng, self.key = rng, rng.randbytes(64)
        self.xts = Transform(path, self.key)
        self.slot = self.xts.set_chain()

    def predicted(self, number):
        """Check one sector, and return whether its tweak came from the slot."""
        xts, direction, ivs = self.xts, self.rng.choice(DIRECTIONS), []
        iv, data = (number % 2**128).to_bytes(16, "little"), self.rng.randbytes(512)

        @SPY
        def spy(*arguments):
            ivs.append(arguments[4])
            crypter(xts.path, direction)(*arguments)

        buffers = xts.src.put(data), xts.dst.put(bytes(512))
        iv_address = xts.iv.put(iv, gap=self.rng.randrange(8))
        function("crypt_sector", 6)(spy, xts.key.address, *buffers, iv_address, self.slot)
        assert xts.dst.get() == reference.xts(direction, self.key, iv, data), hex(number)
        assert xts.iv.get() == iv
        return ivs == [None]


@pytest.fixture
def disk(path, rng):
    return Disk(path, rng)


def test_an_empty_slot_does_not_pass_for_sector_zero(disk):
    assert not disk.predicted(0)


def test_sectors_in_order_are_predicted_across_every_carry(disk):
    for bits in range(8, 129, 8):
        run = [disk.predicted(2**bits + step) for step in range(-2, 3)]
        assert run == [False, True, True, True, True], bits


def test_an_iv_one_bit_from_the_prediction_is_a_miss(disk, rng):
    for bit in range(128):
        number = rng.getrandbits(128)
        disk.predicted(number)
        assert not disk.predicted((number + 1) ^ (1 << bit)), bit


def test_a_random_walk(disk, rng):
    number = 2**64 - 20
    disk.predicted(number)
    for _ in range(300):
        step = rng.choice([1, 1, 1, 0, -1, 2, -3, 2**64 + 1, 1 - 2**64])
        number += step
        assert disk.predicted(number) == (step == 1)
