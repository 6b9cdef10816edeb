// SPDX-License-Identifier: GPL-2.0-only
/* Which keys a transform takes, and what it does without one. */
#include <asm/fpu/api.h>

#include "harness.h"

static void check_no_key(struct kunit *test)
{
	u8 iv[AES_BLOCK_SIZE] = {}, *data = xts_arena();
	struct scatterlist sg;

	memset(data, XTS_POISON, XTS_SECTOR);
	sg_init_one(&sg, data, XTS_SECTOR);
	xts_for_each_dir(dir)
		KUNIT_ASSERT_EQ(test, xts_request(xts_tfm(test), dir, &sg, &sg, XTS_SECTOR, iv),
				-ENOKEY);
	KUNIT_ASSERT_NULL(test, memchr_inv(data, XTS_POISON, XTS_SECTOR));
}

static void no_request_without_a_key(struct kunit *test)
{
	check_no_key(test);
}

static void only_three_key_lengths(struct kunit *test)
{
	for (unsigned int keylen = 0; keylen <= 2 * XTS_MAX_KEY_SIZE; keylen++) {
		int want = keylen == 32 || keylen == 48 || keylen == 64 ? 0 : -EINVAL;
		int err = crypto_sync_skcipher_setkey(xts_tfm(test), xts_plaintext(), keylen);

		KUNIT_EXPECT_EQ_MSG(test, err, want, "%u bytes", keylen);
	}
}

static void refused_key_disables_the_transform(struct kunit *test)
{
	xts_setkey(test, xts_tfm(test), xts_key(1), 64);
	KUNIT_ASSERT_EQ(test, crypto_sync_skcipher_setkey(xts_tfm(test), xts_key(0), 40), -EINVAL);
	check_no_key(test);

	xts_setkey(test, xts_tfm(test), xts_key(0), 32);
	xts_check_both(test, xts_vector(test, 32, XTS_SECTOR), &xts_flat, &xts_flat);
}

static void make_halves_equal(u8 *key, unsigned int keylen)
{
	memcpy(key, xts_key(0), keylen / 2);
	memcpy(key + keylen / 2, key, keylen / 2);
}

/* Volumes with such keys exist, and the stock driver opens them. */
static void equal_halves_work_by_default(struct kunit *test)
{
	u8 key[XTS_MAX_KEY_SIZE];

	xts_for_each_keylen(keylen) {
		struct xts_vector vec = xts_vector(test, keylen, XTS_SECTOR);

		make_halves_equal(key, keylen);
		vec.key = key;
		xts_solve(test, &vec);
		xts_setkey(test, xts_tfm(test), key, keylen);
		xts_check_both(test, vec, &xts_flat, &xts_flat);
	}
}

static void equal_halves_are_refused_on_request(struct kunit *test)
{
	u8 key[XTS_MAX_KEY_SIZE];

	crypto_sync_skcipher_set_flags(xts_tfm(test), CRYPTO_TFM_REQ_FORBID_WEAK_KEYS);
	xts_for_each_keylen(keylen) {
		make_halves_equal(key, keylen);
		KUNIT_EXPECT_EQ(test, crypto_sync_skcipher_setkey(xts_tfm(test), key, keylen),
				-EINVAL);
		key[keylen - 1] ^= 1;
		xts_setkey(test, xts_tfm(test), key, keylen);
	}
}

static void key_length_can_change(struct kunit *test)
{
	xts_for_each_keylen(before) {
		xts_for_each_keylen(after) {
			xts_setkey(test, xts_tfm(test), xts_key(1), before);
			xts_setkey(test, xts_tfm(test), xts_key(0), after);
			xts_check_both(test, xts_vector(test, after, 521), &xts_flat, &xts_flat);
		}
	}
}

static void setkey_with_the_fpu_unusable(struct kunit *test)
{
	xts_for_each_keylen(keylen) {
		int err;

		kernel_fpu_begin();
		err = crypto_sync_skcipher_setkey(xts_tfm(test), xts_key(0), keylen);
		kernel_fpu_end();
		KUNIT_ASSERT_EQ(test, err, 0);
		xts_check_both(test, xts_vector(test, keylen, 521), &xts_flat, &xts_flat);
	}
}

static struct kunit_case cases[] = {
	XTS_CASE(no_request_without_a_key, xts_simd_paths),
	XTS_CASE(only_three_key_lengths, xts_simd_paths),
	XTS_CASE(refused_key_disables_the_transform, xts_simd_paths),
	XTS_CASE(equal_halves_work_by_default, xts_all_paths),
	XTS_CASE(equal_halves_are_refused_on_request, xts_simd_paths),
	XTS_CASE(key_length_can_change, xts_all_paths),
	XTS_CASE(setkey_with_the_fpu_unusable, xts_all_paths),
	{}
};

XTS_SUITE(key, cases);
