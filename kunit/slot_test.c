// SPDX-License-Identifier: GPL-2.0-only
/* A look inside a transform: what its slots hold, and what a key leaves behind. */
#include <asm/fpu/api.h>
#include <linux/uaccess.h>

#include "../src/context.h"
#include "harness.h"

static struct xts_aesni_ctx *ctx_of(struct crypto_sync_skcipher *tfm)
{
	return xts_aesni_ctx(&tfm->base);
}

/* Key the case's transform, stay on one CPU, and return that CPU's slot. */
static struct xts_aesni_chain *own_slot(struct kunit *test)
{
	struct xts_aesni_ctx *ctx = ctx_of(xts_tfm(test));

	xts_run_on(test, 0);
	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	KUNIT_ASSERT_TRUE(test, ctx->slots);
	return per_cpu_ptr(ctx->slots, 0);
}

static struct xts_vector sector(struct kunit *test, u128 iv)
{
	struct xts_vector vec = xts_vector(test, 64, XTS_SECTOR);

	xts_set_iv(&vec, iv);
	xts_solve(test, &vec);
	return vec;
}

static void check_sector(struct kunit *test, u128 iv)
{
	struct xts_vector vec = sector(test, iv);

	xts_check_both(test, vec, &xts_flat, &xts_flat);
}

/* Swap the prepared tweak for another sector's, and that sector's bytes come out. */
static void next_sector_takes_the_prepared_tweak(struct kunit *test)
{
	static const u128 ivs[] = { 0, U32_MAX, U64_MAX, ~(u128)0 };
	struct xts_aesni_chain *slot = own_slot(test);

	xts_for_each_dir(dir) {
		for (unsigned int n = 0; n < ARRAY_SIZE(ivs); n++) {
			struct xts_vector vec;
			u128 tweak;

			check_sector(test, ivs[n]);
			vec = sector(test, 77);
			tweak = xts_tweak(&vec);
			memcpy(slot->tweak, &tweak, sizeof(slot->tweak));
			xts_set_iv(&vec, ivs[n] + 1);
			xts_check(test, xts_tfm(test), &vec, dir, &xts_flat, &xts_flat);
		}
	}
}

static void only_a_sector_prepares_a_tweak(struct kunit *test)
{
	static const unsigned int lens[] = { 16, 496, 511, 513, 528, 1024, 4096 };
	struct xts_aesni_chain *slot = own_slot(test);

	for (unsigned int n = 0; n < ARRAY_SIZE(lens); n++) {
		xts_check_both(test, xts_vector(test, 64, lens[n]), &xts_flat, &xts_flat);
		KUNIT_EXPECT_NULL_MSG(test, memchr_inv(slot, 0, sizeof(*slot)), "%u bytes", lens[n]);
	}
}

/* It may have interrupted the slot's user, so it neither reads nor writes it. */
static void fallback_leaves_the_slot_alone(struct kunit *test)
{
	struct xts_aesni_chain *slot = own_slot(test), before;

	slot->predict = true;
	slot->next_iv[0] = 5;
	memset(slot->tweak, XTS_POISON, sizeof(slot->tweak));
	memcpy(&before, slot, sizeof(before));
	check_sector(test, 5);
	KUNIT_EXPECT_MEMEQ(test, slot, &before, sizeof(before));
}

/* As if a sector had gone through every CPU, those that are offline too. */
static void fill_slots(struct kunit *test)
{
	struct xts_aesni_chain *slot = own_slot(test);
	unsigned int cpu;

	check_sector(test, 1);
	KUNIT_ASSERT_NOT_NULL(test, memchr_inv(slot->tweak, 0, sizeof(slot->tweak)));
	for_each_possible_cpu(cpu)
		*per_cpu_ptr(ctx_of(xts_tfm(test))->slots, cpu) = *slot;
}

/* Afterwards the transform is like one that never had another key. */
static void check_rekey(struct kunit *test, bool fpu_taken)
{
	struct xts_aesni_ctx *ctx = ctx_of(xts_tfm(test));

	xts_for_each_keylen(keylen) {
		struct crypto_sync_skcipher *fresh = xts_new_tfm(test);
		unsigned int cpu;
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
		for_each_possible_cpu(cpu)
			KUNIT_EXPECT_NULL_MSG(test, memchr_inv(per_cpu_ptr(ctx->slots, cpu), 0,
							       sizeof(*ctx->slots)), "CPU %u", cpu);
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

/* The crypto API wipes a context, but freed per-CPU memory keeps what it held. */
static void check_freed_slots(struct kunit *test, void (*free_slots)(struct kunit *test))
{
	struct xts_aesni_chain __percpu *slots = ctx_of(xts_tfm(test))->slots;
	u8 tweak[AES_BLOCK_SIZE], left[AES_BLOCK_SIZE];
	unsigned int cpu;

	fill_slots(test);
	memcpy(tweak, per_cpu_ptr(slots, 0)->tweak, sizeof(tweak));
	free_slots(test);
	for_each_possible_cpu(cpu) {
		KUNIT_ASSERT_EQ(test, copy_from_kernel_nofault(left, per_cpu_ptr(slots, cpu)->tweak,
							       sizeof(left)), 0);
		KUNIT_EXPECT_MEMNEQ_MSG(test, left, tweak, sizeof(left), "CPU %u", cpu);
	}
}

static void replace_transform(struct kunit *test)
{
	struct crypto_sync_skcipher *old = xts_tfm(test);

	xts_fixture(test)->tfm = xts_new_tfm(test);
	xts_free_tfm(test, old);
}

static void freeing_wipes_the_slots(struct kunit *test)
{
	check_freed_slots(test, replace_transform);
}

static void setkey_as_fscrypt(struct kunit *test)
{
	crypto_sync_skcipher_set_flags(xts_tfm(test), CRYPTO_TFM_REQ_FORBID_WEAK_KEYS);
	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
}

static void fscrypt_transform_works_without_slots(struct kunit *test)
{
	check_freed_slots(test, setkey_as_fscrypt);
	KUNIT_EXPECT_FALSE(test, ctx_of(xts_tfm(test))->slots);
	setkey_as_fscrypt(test);
	for (unsigned int iv = 0; iv < 4; iv++)
		check_sector(test, iv);
}

static struct kunit_case cases[] = {
	XTS_CASE(next_sector_takes_the_prepared_tweak, xts_simd_paths),
	XTS_CASE(only_a_sector_prepares_a_tweak, xts_simd_paths),
	XTS_CASE(fallback_leaves_the_slot_alone, xts_fallback_path),
	XTS_CASE(rekeying_leaves_nothing_of_the_old_key, xts_simd_paths),
	XTS_CASE(rekeying_without_the_fpu_leaves_nothing, xts_simd_paths),
	XTS_CASE(freeing_wipes_the_slots, xts_simd_paths),
	XTS_CASE(fscrypt_transform_works_without_slots, xts_simd_paths),
	{}
};

XTS_SUITE(slot, cases);
