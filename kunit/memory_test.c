// SPDX-License-Identifier: GPL-2.0-only
/* How much memory transforms take, and what happens when there is none. */
#include <linux/sched.h>

#include "../src/context.h"
#include "harness.h"

static void check_sectors(struct kunit *test, struct crypto_sync_skcipher *tfm)
{
	struct xts_vector vec = xts_vector(test, 64, XTS_SECTOR);

	xts_setkey(test, tfm, xts_key(1), 32);
	xts_setkey(test, tfm, vec.key, vec.keylen);
	for (unsigned int iv = 0; iv < 6; iv++) {
		xts_set_iv(&vec, iv);
		xts_solve(test, &vec);
		xts_check(test, tfm, &vec, iv < 3 ? XTS_ENCRYPT : XTS_DECRYPT, &xts_flat, &xts_flat);
	}
}

static void transform_is_under_1_kib(struct kunit *test)
{
	const struct skcipher_alg *alg = crypto_skcipher_alg(&xts_tfm(test)->base);

	KUNIT_EXPECT_LT(test, sizeof(struct crypto_skcipher) + alg->base.cra_ctxsize, SZ_1K);
}

/* There is one for each CPU, however many transforms there are. */
static_assert(sizeof(struct xts_aesni_cpu) < SZ_1K);

KUNIT_DEFINE_ACTION_WRAPPER(free_tfm, crypto_free_sync_skcipher, struct crypto_sync_skcipher *);

/* Set up a transform while this thread's @nth allocation fails, if there are so many. */
static struct crypto_sync_skcipher *alloc_failing(struct kunit *test, unsigned int nth,
						  bool *injected)
{
	struct crypto_sync_skcipher *tfm;

	current->fail_nth = nth;
	tfm = crypto_alloc_sync_skcipher(xts_fixture(test)->path->driver, 0, 0);
	*injected = !current->fail_nth;
	current->fail_nth = 0;
	if (!IS_ERR(tfm))
		KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_tfm, tfm), 0);
	return tfm;
}

static void no_memory_for_the_transform(struct kunit *test)
{
	bool injected;

	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(alloc_failing(test, 1, &injected)), -ENOMEM);
	KUNIT_EXPECT_TRUE(test, injected);
	check_sectors(test, xts_new_tfm(test));
}

static struct kunit_case cases[] = {
	XTS_CASE(transform_is_under_1_kib, xts_simd_paths),
	XTS_CASE(no_memory_for_the_transform, xts_simd_paths),
	{}
};

XTS_SUITE(memory, cases);
