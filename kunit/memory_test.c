// SPDX-License-Identifier: GPL-2.0-only
/* How much memory transforms take, and what happens when there is none. */
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/vmalloc.h>

#include "../src/context.h"
#include "harness.h"

#define SLOT_BUDGET	SZ_4M

static bool has_slots(struct crypto_sync_skcipher *tfm)
{
	return xts_aesni_ctx(&tfm->base)->slots;
}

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

/* Many things to free with one KUnit action, as one each would be slow. */
struct hoard {
	void (*free)(void *item);
	unsigned int count;
	void *items[];
};

static void free_last(struct hoard *hoard)
{
	hoard->free(hoard->items[--hoard->count]);
}

static void free_hoard(void *data)
{
	struct hoard *hoard = data;

	while (hoard->count)
		free_last(hoard);
	vfree(hoard);
}

static struct hoard *new_hoard(struct kunit *test, unsigned int size, void (*free)(void *item))
{
	struct hoard *hoard = vzalloc(struct_size(hoard, items, size));

	KUNIT_ASSERT_NOT_NULL(test, hoard);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_hoard, hoard), 0);
	hoard->free = free;
	return hoard;
}

KUNIT_DEFINE_ACTION_WRAPPER(free_tfm, crypto_free_sync_skcipher, struct crypto_sync_skcipher *);

static void free_slots(void *slots)
{
	free_percpu((void __percpu __force *)slots);
}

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

#define MOST_TAKEN	SZ_16K

static void take_spare_percpu_memory(struct kunit *test, struct hoard *taken)
{
	void __percpu *slots;

	while ((slots = alloc_percpu_gfp(struct xts_aesni_chain, GFP_NOWAIT | __GFP_NOWARN))) {
		taken->items[taken->count++] = (void __force *)slots;
		KUNIT_ASSERT_LT(test, taken->count, MOST_TAKEN);
	}
}

/*
 * Fault injection reaches the per-CPU allocator only when that needs new pages,
 * so first take what it has.  Real-time priority holds back the worker that
 * would refill it.  Now and then the fault hits a slab's or KASAN's page instead.
 */
static void no_memory_for_the_slots(struct kunit *test)
{
	struct hoard *taken = new_hoard(test, MOST_TAKEN, free_slots);
	struct crypto_sync_skcipher *tfm;
	unsigned int tries = 0;
	bool injected;

	xts_run_on(test, 0);
	sched_set_fifo_low(current);
	do {
		KUNIT_ASSERT_LT_MSG(test, tries++, 20, "no transform came without slots");
		take_spare_percpu_memory(test, taken);
		tfm = alloc_failing(test, 2, &injected);
	} while (IS_ERR(tfm) || has_slots(tfm));
	sched_set_normal(current, 0);

	KUNIT_EXPECT_TRUE(test, injected);
	check_sectors(test, tfm);
}

static void slots_stay_under_4_mib(struct kunit *test)
{
	const size_t each = num_possible_cpus() * sizeof(struct xts_aesni_chain);
	const unsigned int count = SLOT_BUDGET / each + 100;
	size_t used = has_slots(xts_tfm(test)) ? each : 0;
	struct crypto_sync_skcipher *tfm = NULL;
	struct hoard *tfms;

	if (num_possible_cpus() < 2)
		kunit_skip(test, "with one possible CPU it takes %u transforms", count);

	tfms = new_hoard(test, count, free_tfm);
	while (tfms->count < count) {
		tfm = crypto_alloc_sync_skcipher(xts_fixture(test)->path->driver, 0, 0);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, tfm);
		tfms->items[tfms->count++] = tfm;
		used += has_slots(tfm) ? each : 0;
	}
	kunit_info(test, "%u transforms have %zu bytes of slots\n", count, used);
	KUNIT_EXPECT_LT(test, used, SLOT_BUDGET);
	KUNIT_EXPECT_GE_MSG(test, used + each, SLOT_BUDGET, "earlier cases lost some of the budget");
	KUNIT_EXPECT_FALSE(test, has_slots(tfm));
	check_sectors(test, tfm);

	/* Transforms that got no slot give none back; one that did makes room. */
	free_last(tfms);
	KUNIT_EXPECT_FALSE(test, has_slots(xts_new_tfm(test)));
	swap(tfms->items[0], tfms->items[tfms->count - 1]);
	free_last(tfms);
	KUNIT_EXPECT_TRUE(test, has_slots(xts_new_tfm(test)));
}

static struct kunit_case cases[] = {
	XTS_CASE(transform_is_under_1_kib, xts_simd_paths),
	XTS_CASE(no_memory_for_the_transform, xts_simd_paths),
	XTS_CASE(no_memory_for_the_slots, xts_simd_paths),
	/* Again, so that the next case sees if a failure loses any of the budget. */
	XTS_LONG_CASE(no_memory_for_the_slots, xts_simd_paths),
	XTS_LONG_CASE(slots_stay_under_4_mib, NULL),
	{}
};

XTS_SUITE(memory, cases);
