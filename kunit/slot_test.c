// SPDX-License-Identifier: GPL-2.0-only
/* A look inside the driver: what the slots hold, and what a key leaves behind. */
#include <asm/fpu/api.h>
#include <linux/workqueue.h>

#include "../src/context.h"
#include "harness.h"

static struct xts_aesni_ctx *ctx_of(struct crypto_sync_skcipher *tfm)
{
	return xts_aesni_ctx(&tfm->base);
}

static struct xts_slot *slot_of(struct kunit *test, unsigned int cpu)
{
	return &per_cpu_ptr(ctx_of(xts_tfm(test))->cpus, cpu)->slot;
}

static bool is_empty(const struct xts_slot *slot)
{
	return !memchr_inv(slot, 0, offsetofend(struct xts_slot, owner));
}

/* Key the case's transform, stay on one CPU, and return that CPU's slot. */
static struct xts_slot *own_slot(struct kunit *test)
{
	xts_run_on(test, 0);
	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	return slot_of(test, 0);
}

static struct xts_vector sector(struct kunit *test, u128 iv, unsigned int len)
{
	struct xts_vector vec = xts_vector(test, 64, len);

	xts_set_iv(&vec, iv);
	xts_solve(test, &vec);
	return vec;
}

static void check_sector(struct kunit *test, struct crypto_sync_skcipher *tfm, u128 iv,
			 unsigned int len)
{
	struct xts_vector vec = sector(test, iv, len);

	xts_check(test, tfm, &vec, XTS_ENCRYPT, &xts_flat, &xts_flat);
}

/* Two sectors in order, of which the second takes this CPU's slot. */
static void start_run(struct kunit *test, struct crypto_sync_skcipher *tfm, u128 iv, int step)
{
	check_sector(test, tfm, iv - step, XTS_SECTOR * step);
	check_sector(test, tfm, iv, XTS_SECTOR * step);
	KUNIT_ASSERT_PTR_EQ(test, slot_of(test, 0)->owner, (void *)&ctx_of(tfm)->key);
}

/* Swap the prepared tweak for another sector's, and that sector's bytes come out. */
static void next_sector_takes_the_prepared_tweak(struct kunit *test)
{
	static const u128 ivs[] = { 0, BIT_ULL(32), (u128)1 << 64, ~(u128)0 << 8 };
	struct xts_slot *slot = own_slot(test);

	xts_for_each_dir(dir) {
		for (unsigned int shift = 0; shift < ARRAY_SIZE(ivs); shift++) {
			struct xts_vector vec = sector(test, 77, XTS_SECTOR << shift);
			u128 tweak = xts_tweak(&vec);

			start_run(test, xts_tfm(test), ivs[shift], 1 << shift);
			memcpy(slot->tweaks[1], &tweak, sizeof(tweak));
			xts_set_iv(&vec, ivs[shift] + (1 << shift));
			xts_check(test, xts_tfm(test), &vec, dir, &xts_flat, &xts_flat);
		}
	}
}

static void scattered_sectors_take_no_slot(struct kunit *test)
{
	struct xts_slot *slot = own_slot(test);

	for (unsigned int iv = 1000; iv < 1100; iv += 9)
		check_sector(test, xts_tfm(test), iv, XTS_SECTOR);
	KUNIT_EXPECT_PTR_NE(test, slot->owner, (void *)&ctx_of(xts_tfm(test))->key);
}

/* It may have interrupted the slot's user, so it neither reads nor writes it. */
static void fallback_leaves_the_slot_alone(struct kunit *test)
{
	struct xts_slot *slot = own_slot(test), before;

	*slot = (struct xts_slot){ .owner = &ctx_of(xts_tfm(test))->key, .last = { 4 }, .step = 1 };
	memset(slot->tweaks, XTS_POISON, sizeof(slot->tweaks));
	memcpy(&before, slot, sizeof(before));
	check_sector(test, xts_tfm(test), 5, XTS_SECTOR);
	KUNIT_EXPECT_MEMEQ(test, slot, &before, sizeof(before));
}

/* As if sectors had gone through every CPU, those that are offline too. */
static void fill_slots(struct kunit *test)
{
	struct xts_slot *slot = own_slot(test);
	unsigned int cpu;

	start_run(test, xts_tfm(test), 1, 1);
	for_each_possible_cpu(cpu)
		*slot_of(test, cpu) = *slot;
}

static void expect_empty_slots(struct kunit *test)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		KUNIT_EXPECT_TRUE_MSG(test, is_empty(slot_of(test, cpu)), "CPU %u", cpu);
}

/* Afterwards the transform is like one that never had another key. */
static void check_rekey(struct kunit *test, bool fpu_taken)
{
	struct xts_aesni_ctx *ctx = ctx_of(xts_tfm(test));

	xts_for_each_keylen(keylen) {
		struct crypto_sync_skcipher *fresh = xts_new_tfm(test);
		int err;

		fill_slots(test);
		if (fpu_taken)
			kernel_fpu_begin();
		err = crypto_sync_skcipher_setkey(xts_tfm(test), xts_key(1), keylen);
		if (fpu_taken)
			kernel_fpu_end();
		KUNIT_ASSERT_EQ(test, err, 0);

		xts_setkey(test, fresh, xts_key(1), keylen);
		KUNIT_EXPECT_EQ(test, memcmp(&ctx->key, &ctx_of(fresh)->key, sizeof(ctx->key)), 0);
		expect_empty_slots(test);
	}
}

static void rekeying_leaves_nothing_of_the_old_key(struct kunit *test)
{
	check_rekey(test, false);
}

static void rekeying_without_the_fpu_leaves_nothing(struct kunit *test)
{
	check_rekey(test, true);
}

static void freeing_wipes_the_slots(struct kunit *test)
{
	struct crypto_sync_skcipher *old = xts_tfm(test);

	fill_slots(test);
	xts_fixture(test)->tfm = xts_new_tfm(test);
	xts_setkey(test, xts_tfm(test), xts_key(1), 64);
	KUNIT_EXPECT_FALSE(test, is_empty(slot_of(test, 0)));
	xts_free_tfm(test, old);
	expect_empty_slots(test);
}

/* The last is like blk-crypto-fallback's, which serves dm-inlinecrypt's sectors. */
static void busy_transform_takes_the_slot_from_idle_ones(struct kunit *test)
{
	own_slot(test);
	for (int n = 0; n < 8; n++) {
		struct crypto_sync_skcipher *tfm = xts_new_tfm(test);

		if (n == 7)
			crypto_sync_skcipher_set_flags(tfm, CRYPTO_TFM_REQ_FORBID_WEAK_KEYS);
		xts_setkey(test, tfm, xts_key(0), 64);
		start_run(test, tfm, 16, 1);
	}
}

#define RIVAL_ROUNDS	100

struct rival {
	struct work_struct work;
	struct crypto_sync_skcipher *tfm;
};

static void rekey_rival(struct work_struct *work)
{
	struct rival *rival = container_of(work, struct rival, work);

	WARN_ON(crypto_sync_skcipher_setkey(rival->tfm, xts_key(0), 64));
}

/* A key that had this CPU's slot is wiped from another CPU, while a second key takes it. */
static void wiping_never_touches_another_keys_tweaks(struct kunit *test)
{
	struct rival *rival = kunit_kzalloc(test, sizeof(*rival), GFP_KERNEL);
	struct xts_vector vecs[4];
	struct scatterlist sg;
	u8 *data = kunit_kmalloc(test, XTS_SECTOR, GFP_KERNEL);
	unsigned int wrong = 0;

	xts_need_two_cpus(test);
	KUNIT_ASSERT_TRUE(test, rival && data);
	own_slot(test);
	rival->tfm = xts_new_tfm(test);
	xts_setkey(test, rival->tfm, xts_key(0), 64);
	INIT_WORK(&rival->work, rekey_rival);
	for (int n = 0; n < ARRAY_SIZE(vecs); n++)
		vecs[n] = sector(test, 33 + n, XTS_SECTOR);

	for (int round = 0; round < RIVAL_ROUNDS; round++) {
		start_run(test, rival->tfm, 32, 1);
		queue_work_on(1, system_long_wq, &rival->work);
		for (unsigned int n = 0; n < ARRAY_SIZE(vecs); n++) {
			sg_init_one(&sg, memcpy(data, vecs[n].plain, XTS_SECTOR), XTS_SECTOR);
			wrong += xts_request(xts_tfm(test), XTS_ENCRYPT, &sg, &sg, XTS_SECTOR,
					     vecs[n].iv) ||
				 memcmp(data, vecs[n].cipher, XTS_SECTOR);
		}
		flush_work(&rival->work);
	}
	KUNIT_EXPECT_EQ(test, wrong, 0);
}

static struct kunit_case cases[] = {
	XTS_CASE(next_sector_takes_the_prepared_tweak, xts_simd_paths),
	XTS_CASE(scattered_sectors_take_no_slot, xts_simd_paths),
	XTS_CASE(fallback_leaves_the_slot_alone, xts_fallback_path),
	XTS_CASE(rekeying_leaves_nothing_of_the_old_key, xts_simd_paths),
	XTS_CASE(rekeying_without_the_fpu_leaves_nothing, xts_simd_paths),
	XTS_CASE(freeing_wipes_the_slots, xts_simd_paths),
	XTS_CASE(busy_transform_takes_the_slot_from_idle_ones, xts_simd_paths),
	XTS_CASE(wiping_never_touches_another_keys_tweaks, NULL),
	{}
};

XTS_SUITE(slot, cases);
