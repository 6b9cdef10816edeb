# SPDX-License-Identifier: GPL-2.0-only
"""src/slot.h: right in any order of sectors and keys, and ready for sectors that come in order."""

import ctypes

import pytest
import reference
from shipped import Guarded, Transform, function

SPY = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)
# struct xts_slot: its size, and where its key material ends.
SLOT_BYTES, OWNER = 320, 256


class SlotUser:
    """A key that uses a slot."""

    def __init__(self, path, rng, slot, key_length=64):
        self.rng, self.slot, self.key = rng, slot, rng.randbytes(key_length)
        self.xts = Transform(path, self.key)

    def sector(self, number):
        """Check a sector's tweak, and say if it was "ready", "made" with others, or "alone"."""
        xts, made = self.xts, []
        iv = (number % 2**128).to_bytes(16, "little")

        @SPY
        def spy(*arguments):
            made.append(function(f"xts_aesni_tweaks_{xts.path}", 4)(*arguments))

        address = xts.iv.put(iv, gap=self.rng.randrange(8))
        tweak = function("slot_tweak", 4)(self.slot.address, spy, xts.key.address, address)
        assert xts.iv.get() == iv
        if not tweak:
            assert not made
            return "alone"
        assert ctypes.string_at(tweak, 16) == reference.tweaks(self.key, iv, 1)[0], hex(number)
        return "made" if made else "ready"

    def start_run(self, number, step=1):
        self.sector(number - step)
        assert self.sector(number) != "alone"

    def wipe(self, meanwhile=lambda: None):
        other = ctypes.CFUNCTYPE(None)(meanwhile)
        function("slot_wipe", 3)(self.slot.address, self.xts.key.address, other)


@pytest.fixture
def slot():
    slot = Guarded()
    slot.put(bytes(SLOT_BYTES))
    return slot


@pytest.fixture
def disk(simd_path, rng, slot):
    return SlotUser(simd_path, rng, slot)


def test_an_empty_slot_does_not_pass_for_sector_zero(disk):
    assert disk.sector(0) == "alone"


@pytest.mark.parametrize("step", [1, 2, 4, 8])
@pytest.mark.parametrize("key_length", [32, 48, 64])
def test_sectors_in_order_are_made_16_at_a_time(simd_path, rng, slot, step, key_length):
    disk = SlotUser(simd_path, rng, slot, key_length)
    start = (rng.getrandbits(120) << 8) + step // 2
    run = [disk.sector(start + step * n) for n in range(-1, 48)]
    assert run == ["alone", *3 * ["made", *15 * ["ready"]]]


@pytest.mark.parametrize("step", [0, 3, 6, 16, -1, -8, 2**31])
def test_other_steps_take_no_slot(disk, step):
    assert {disk.sector(1000 + step * n) for n in range(8)} == {"alone"}


def test_a_run_goes_on_across_every_carry(disk):
    for bits in range(8, 129, 8):
        run = [disk.sector(2**bits + step) for step in range(-3, 2)]
        assert run == ["alone", "made", "ready", "made", "ready"], bits


@pytest.mark.parametrize("shift", range(4))
def test_an_iv_one_bit_from_the_next_is_a_miss(disk, rng, shift):
    for bit in range(128):
        number = rng.getrandbits(128) & ~(1 << shift)
        disk.start_run(number, 1 << shift)
        assert disk.sector(number + (1 << shift) ^ 1 << bit) != "ready", bit


def test_a_sector_out_of_turn_ends_the_run(disk):
    disk.start_run(32)
    assert [disk.sector(n) for n in (33, 1000, 1001, 1002)] == ["ready", "alone", "made", "ready"]


def test_a_mispredicted_hit_stays_within_the_tweaks(disk, slot):
    disk.start_run(32)
    for number in [*range(33, 64), 2**40]:
        iv = disk.xts.iv.put(number.to_bytes(16, "little"))
        tweak = function("slot_tweak_mispredicted", 3)(slot.address, disk.xts.key.address, iv)
        assert 0 <= tweak - slot.address < OWNER, number


def test_keys_take_turns_and_wipe_only_their_own(disk, simd_path, rng, slot):
    other = SlotUser(simd_path, rng, slot)
    disk.start_run(32)
    assert [other.sector(33), disk.sector(34), other.sector(35)] == 3 * ["made"]
    disk.wipe()
    assert other.sector(36) == "ready"
    other.wipe()
    assert slot.get()[: OWNER + 8] == bytes(OWNER + 8)
    assert other.sector(37) == "made"


def test_a_slot_that_is_being_wiped_is_left_alone(disk, simd_path, rng, slot):
    other, during = SlotUser(simd_path, rng, slot), []
    disk.start_run(32)
    disk.wipe(meanwhile=lambda: during.extend([other.sector(33), other.sector(34)]))
    assert during == ["alone", "alone"]
    assert other.sector(35) == "made"


def test_a_random_walk(disk, simd_path, rng, slot):
    disks, number, seen = [disk, disk, disk, SlotUser(simd_path, rng, slot)], 2**64 - 20, set()
    for _ in range(600):
        number += rng.choice([1, 1, 1, 8, 8, 0, -1, 2, -3, 2**64 + 1, 1 - 2**64])
        seen.add(rng.choice(disks).sector(number))
    assert seen == {"alone", "made", "ready"}
