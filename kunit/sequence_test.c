// SPDX-License-Identifier: GPL-2.0-only
/*
 * Given sectors in order, the driver prepares the next ones' tweaks on that CPU.
 * These cases tempt it to use such a tweak where it is the wrong one.
 * slot_test.c shows that such sequences do reach the prepared tweak.
 */
#include <linux/cpu.h>
#include <linux/prandom.h>

#include "harness.h"

/* A transform, and the key that it should have */
struct volume {
	struct crypto_sync_skcipher *tfm;
	const u8 *key;
	unsigned int keylen;
};

static void rekey(struct kunit *test, struct volume *vol, const u8 *key, unsigned int keylen)
{
	xts_setkey(test, vol->tfm, key, keylen);
	vol->key = key;
	vol->keylen = keylen;
}

static struct volume open_volume(struct kunit *test, const u8 *key, unsigned int keylen)
{
	struct volume vol = { .tfm = xts_new_tfm(test) };

	/* A migration would hide a bad slot. */
	xts_run_on(test, 0);
	rekey(test, &vol, key, keylen);
	return vol;
}

static void request(struct kunit *test, const struct volume *vol, enum xts_dir dir, u128 iv,
		    unsigned int len, const struct xts_shape *shape)
{
	struct xts_vector vec = { .key = vol->key, .keylen = vol->keylen, .len = len };

	xts_set_iv(&vec, iv);
	xts_solve(test, &vec);
	xts_check(test, vol->tfm, &vec, dir, shape, &xts_flat);
}

static void sector(struct kunit *test, const struct volume *vol, enum xts_dir dir, u128 iv)
{
	request(test, vol, dir, iv, XTS_SECTOR, &xts_flat);
}

/* A sector that comes in order, so that its neighbours are prepared. */
static void prepare(struct kunit *test, const struct volume *vol, enum xts_dir dir, u128 iv)
{
	sector(test, vol, dir, iv - 1);
	sector(test, vol, dir, iv);
}

static void consecutive_sectors(struct kunit *test)
{
	xts_for_each_keylen(keylen) {
		struct volume vol = open_volume(test, xts_key(0), keylen);

		xts_for_each_dir(dir) {
			for (unsigned int iv = 100; iv < 116; iv++)
				sector(test, &vol, dir, iv);
		}
	}
}

/* Each step of LUKS2's larger sectors, over more than a slot's worth */
static void larger_sectors(struct kunit *test)
{
	struct volume vol = open_volume(test, xts_key(0), 32);

	for (unsigned int step = 2; step <= 8; step *= 2)
		for (unsigned int n = 13; n < 35; n++)
			request(test, &vol, n % 2, n * step, XTS_SECTOR * step, &xts_flat);
}

/* An empty slot is all zeros, which must not read as a tweak for IV 0, or 1. */
static void iv_0_after_setkey(struct kunit *test)
{
	xts_for_each_dir(dir) {
		for (unsigned int iv = 0; iv <= 1; iv++) {
			struct volume vol = open_volume(test, xts_key(0), 64);

			sector(test, &vol, dir, iv);
			prepare(test, &vol, dir, iv);
			rekey(test, &vol, xts_key(1), 64);
			sector(test, &vol, dir, iv);
		}
	}
}

static void read_then_write(struct kunit *test)
{
	struct volume vol = open_volume(test, xts_key(0), 64);

	xts_for_each_dir(dir) {
		sector(test, &vol, dir, 7);
		sector(test, &vol, !dir, 8);
		sector(test, &vol, dir, 9);
		sector(test, &vol, !dir, 9);
		sector(test, &vol, !dir, 9);
	}
}

/* Each asks for the sector that the other has just prepared. */
static void interleaved_transforms(struct kunit *test)
{
	struct volume a = open_volume(test, xts_key(0), 64);
	struct volume b = open_volume(test, xts_key(1), 64);

	xts_for_each_dir(dir) {
		for (unsigned int iv = 0; iv < 4; iv++)
			sector(test, iv % 2 ? &a : &b, dir, iv);
		for (unsigned int iv = 4; iv < 8; iv++) {
			sector(test, &a, dir, iv);
			sector(test, &b, dir, iv);
		}
	}
}

/* The allocator is likely to put the next transform at the same address. */
static void transform_that_follows_a_freed_one(struct kunit *test)
{
	for (unsigned int iv = 0; iv < 8; iv++) {
		struct volume vol = open_volume(test, xts_key(iv % 2), 64);

		prepare(test, &vol, XTS_ENCRYPT, iv);
		xts_free_tfm(test, vol.tfm);
	}
}

/* After all ones in the low bits comes the true successor, or one whose carry was dropped. */
static void carries_through_all_128_bits(struct kunit *test)
{
	struct volume vol = open_volume(test, xts_key(0), 32);

	for (unsigned int bits = 1; bits <= 128; bits++) {
		u128 ones = ~(u128)0 >> (128 - bits);
		enum xts_dir dir = bits % 3 == 0;

		prepare(test, &vol, dir, ones);
		sector(test, &vol, dir, (ones + 1) ^ (u128)(bits < 128) << bits % 128);
		sector(test, &vol, dir, ones + 1);
	}
}

static void ivs_one_bit_from_the_prepared_one(struct kunit *test)
{
	struct volume vol = open_volume(test, xts_key(0), 32);

	for (unsigned int bit = 0; bit < 128; bit++) {
		enum xts_dir dir = bit % 3 == 0;

		prepare(test, &vol, dir, 41);
		sector(test, &vol, dir, 42 ^ (u128)1 << bit);
	}
}

/* Such a request neither misuses a prepared tweak nor leaves a wrong one. */
static void other_lengths_and_shapes_between_sectors(struct kunit *test)
{
	static const unsigned int lens[] = { 16, 17, 496, 511, 512, 513, 528, 1024, 4096, 4609 };
	const struct xts_shape shapes[] = {
		xts_flat, { XTS_CUTS(256) }, { XTS_CUTS(5) }, { XTS_CUTS(XTS_SECTOR) }
	};
	struct volume vol = open_volume(test, xts_key(0), 64);

	xts_for_each_dir(dir) {
		for (unsigned int n = 0; n < ARRAY_SIZE(lens); n++) {
			for (unsigned int s = 0; s < ARRAY_SIZE(shapes); s++) {
				prepare(test, &vol, dir, 1);
				request(test, &vol, dir, 2, lens[n], &shapes[s]);
				sector(test, &vol, dir, 2 + (n + s) % 2);
			}
		}
	}
}

/* The new key keeps neither half, one half or the other, or has another length. */
static void rekeying(struct kunit *test)
{
	u8 key[XTS_MAX_KEY_SIZE];
	struct volume vol = open_volume(test, memcpy(key, xts_key(0), sizeof(key)), 64);

	xts_for_each_dir(dir) {
		for (unsigned int halves = 1; halves <= 3; halves++) {
			prepare(test, &vol, dir, 1);
			key[0] ^= halves & 1;
			key[63] ^= halves & 2;
			rekey(test, &vol, key, 64);
			sector(test, &vol, dir, 2);
		}
		xts_for_each_keylen(keylen) {
			prepare(test, &vol, dir, 1);
			rekey(test, &vol, key, keylen);
			sector(test, &vol, dir, 2);
		}
	}
}

static void migration(struct kunit *test)
{
	struct volume vol = open_volume(test, xts_key(0), 64);

	xts_need_two_cpus(test);
	xts_for_each_dir(dir) {
		for (unsigned int iv = 0; iv < 12; iv++) {
			xts_run_on(test, iv / 3 % 2);
			sector(test, &vol, dir, iv);
			/* Prepare the same sector there, with the other direction's keys. */
			xts_run_on(test, !(iv / 3 % 2));
			sector(test, &vol, !dir, iv);
		}
	}
}

static void online_cpu_1(void *unused)
{
	WARN_ON(add_cpu(1));
}

static void rekey_away_from_cpu_1(struct kunit *test, bool offline)
{
	struct volume vol = open_volume(test, xts_key(0), 64);

	xts_need_two_cpus(test);
	xts_for_each_dir(dir) {
		xts_run_on(test, 1);
		prepare(test, &vol, dir, 1);

		xts_run_on(test, 0);
		if (offline) {
			KUNIT_ASSERT_EQ(test, remove_cpu(1), 0);
			KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, online_cpu_1, NULL), 0);
		}
		rekey(test, &vol, xts_key(1 + dir), 64);
		kunit_release_action(test, online_cpu_1, NULL);

		xts_run_on(test, 1);
		sector(test, &vol, dir, 2);
	}
}

static void rekeying_from_another_cpu(struct kunit *test)
{
	rekey_away_from_cpu_1(test, false);
}

static void rekeying_with_a_cpu_offline(struct kunit *test)
{
	rekey_away_from_cpu_1(test, true);
}

/* Two volumes that mostly advance, and now and then do something else. */
static void random_walk(struct kunit *test, unsigned int steps)
{
	struct volume vols[] = {
		open_volume(test, xts_key(0), 64), open_volume(test, xts_key(1), 32)
	};
	enum xts_dir dir = XTS_ENCRYPT;
	struct volume *vol = vols;
	struct rnd_state random;
	u128 iv = U64_MAX - 20;

	prandom_seed_state(&random, steps);
	while (steps--) {
		u32 dice = prandom_u32_state(&random), n = dice / 16;

		switch (dice % 16) {
		case 0:
			dir = !dir;
			break;
		case 1:
			vol = &vols[n % 2];
			break;
		case 2:
			iv -= n % 4;
			break;
		case 3:
			rekey(test, vol, xts_key(n % 4), 32 + 16 * (n % 3));
			break;
		case 4:
			xts_run_on(test, cpumask_nth(n % num_online_cpus(), cpu_online_mask));
			break;
		case 5:
			request(test, vol, dir, iv++, 16 + n % 1024, &xts_flat);
			break;
		}
		sector(test, vol, dir, iv++);
	}
}

static void short_random_walk(struct kunit *test)
{
	random_walk(test, 200);
}

static void long_random_walk(struct kunit *test)
{
	random_walk(test, 1000);
}

static struct kunit_case cases[] = {
	XTS_CASE(consecutive_sectors, xts_all_paths),
	XTS_CASE(larger_sectors, xts_simd_paths),
	XTS_CASE(iv_0_after_setkey, xts_simd_paths),
	XTS_CASE(read_then_write, xts_simd_paths),
	XTS_CASE(interleaved_transforms, xts_simd_paths),
	XTS_CASE(transform_that_follows_a_freed_one, xts_simd_paths),
	XTS_CASE(carries_through_all_128_bits, xts_simd_paths),
	XTS_CASE(ivs_one_bit_from_the_prepared_one, xts_simd_paths),
	XTS_CASE(other_lengths_and_shapes_between_sectors, xts_simd_paths),
	XTS_CASE(rekeying, xts_simd_paths),
	XTS_CASE(migration, xts_simd_paths),
	XTS_CASE(rekeying_from_another_cpu, xts_simd_paths),
	XTS_CASE(rekeying_with_a_cpu_offline, xts_simd_paths),
	XTS_CASE(short_random_walk, xts_simd_paths),
	XTS_LONG_CASE(long_random_walk, xts_simd_paths),
	{}
};

XTS_SUITE(sequence, cases);
