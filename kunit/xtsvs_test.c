// SPDX-License-Identifier: GPL-2.0-only
/* NIST's XTS validation vectors.  None is longer than 48 bytes. */
#include "harness.h"

static const struct xtsvs_case {
	enum xts_dir dir;
	unsigned int bits, keylen;
	u8 key[XTS_MAX_KEY_SIZE], iv[AES_BLOCK_SIZE], plain[48], cipher[48];
} xtsvs[] = {
#include "xtsvs.h"
};

static void all_2800_whole_byte_cases(struct kunit *test)
{
	unsigned int run = 0;

	for (const struct xtsvs_case *c = xtsvs; c < xtsvs + ARRAY_SIZE(xtsvs); c++) {
		struct xts_vector vec = {
			.key = c->key,
			.keylen = c->keylen,
			.len = c->bits / 8,
			.plain = c->plain,
			.cipher = c->cipher,
		};

		if (c->bits % 8)
			continue;
		memcpy(vec.iv, c->iv, sizeof(vec.iv));
		xts_setkey(test, xts_tfm(test), vec.key, vec.keylen);
		xts_check(test, xts_tfm(test), &vec, c->dir, &xts_flat, &xts_flat);
		run++;
	}
	KUNIT_EXPECT_EQ(test, run, 2800);
}

static void partial_byte_cases(struct kunit *test)
{
	unsigned int skipped = 0;

	for (unsigned int n = 0; n < ARRAY_SIZE(xtsvs); n++)
		skipped += xtsvs[n].bits % 8 != 0;
	KUNIT_ASSERT_EQ(test, skipped, 1200);
	kunit_skip(test, "%u cases end within a byte, and the crypto API counts whole bytes",
		   skipped);
}

static struct kunit_case cases[] = {
	XTS_CASE(all_2800_whole_byte_cases, xts_all_paths),
	KUNIT_CASE(partial_byte_cases),
	{}
};

XTS_SUITE(xtsvs, cases);
