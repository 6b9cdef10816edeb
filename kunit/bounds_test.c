// SPDX-License-Identifier: GPL-2.0-only
/* Buffers that touch an unmapped page: reading one byte too far is an oops. */
#include <linux/uaccess.h>

#include "harness.h"

static const struct xts_shape at_start, at_end = { .at_end = true };

/* The other cases prove nothing unless this one passes. */
static void guard_pages_fault(struct kunit *test)
{
	const u8 *start = xts_arena(), *end = start + XTS_ARENA_SIZE;
	u8 byte;

	KUNIT_EXPECT_EQ(test, copy_from_kernel_nofault(&byte, start - 1, 1), -EFAULT);
	KUNIT_EXPECT_EQ(test, copy_from_kernel_nofault(&byte, start, 1), 0);
	KUNIT_EXPECT_EQ(test, copy_from_kernel_nofault(&byte, end - 1, 1), 0);
	KUNIT_EXPECT_EQ(test, copy_from_kernel_nofault(&byte, end, 1), -EFAULT);
}

/* KASAN watches the fallback, which is C; a few of its batches are enough. */
static void sweep(struct kunit *test, const struct xts_shape *src, const struct xts_shape *dst)
{
	unsigned int last = xts_fixture(test)->path->no_simd ? 200 : XTS_SWEEP_END;

	xts_sweep(test, AES_BLOCK_SIZE, last, false, src, dst);
	xts_sweep(test, XTS_SECTOR, XTS_SECTOR, true, src, dst);
	xts_sweep(test, PAGE_SIZE, PAGE_SIZE, true, src, dst);
}

static void every_length_starting_at_a_guard(struct kunit *test)
{
	sweep(test, &at_start, &at_start);
}

static void every_length_ending_at_a_guard(struct kunit *test)
{
	sweep(test, &at_end, &at_end);
}

static void every_length_in_place_ending_at_a_guard(struct kunit *test)
{
	sweep(test, &at_end, &xts_in_place);
}

/* Each of two entries in turn starts, and ends, at a guard. */
static void split_requests_at_a_guard(struct kunit *test)
{
	struct xts_vector vec = xts_vector(test, 64, 89);

	xts_setkey(test, xts_tfm(test), vec.key, vec.keylen);
	for (unsigned int cut = 1; cut < vec.len; cut++) {
		for (unsigned int n = 0; n < 4; n++) {
			const struct xts_shape shape = {
				XTS_CUTS(cut), .at_end = n & 1, .reversed = n & 2
			};

			xts_check_both(test, vec, &shape, &shape);
		}
	}
}

/* The last offset leaves them misaligned. */
static void key_and_iv_at_a_guard(struct kunit *test)
{
	u8 *arena = xts_arena(), *data = arena + PAGE_SIZE;
	struct scatterlist sg;

	sg_init_one(&sg, data, XTS_SECTOR);
	xts_for_each_keylen(keylen) {
		struct xts_vector vec = xts_vector(test, keylen, XTS_SECTOR);
		u8 *keys[] = { arena, arena + XTS_ARENA_SIZE - keylen, arena + 1 };
		u8 *ivs[] = { arena, arena + XTS_ARENA_SIZE - AES_BLOCK_SIZE, arena + 1 };

		for (unsigned int n = 0; n < ARRAY_SIZE(keys); n++) {
			xts_setkey(test, xts_tfm(test), memcpy(keys[n], vec.key, keylen), keylen);
			memcpy(ivs[n], vec.iv, AES_BLOCK_SIZE);
			memcpy(data, vec.plain, vec.len);
			xts_for_each_dir(dir) {
				KUNIT_ASSERT_EQ(test, xts_path_request(test, xts_tfm(test), dir, &sg,
								       &sg, vec.len, ivs[n]), 0);
				KUNIT_ASSERT_MEMEQ(test, data, xts_output(&vec, dir), vec.len);
			}
		}
	}
}

static struct kunit_case cases[] = {
	XTS_CASE(guard_pages_fault, NULL),
	XTS_CASE(every_length_starting_at_a_guard, xts_all_paths),
	XTS_CASE(every_length_ending_at_a_guard, xts_all_paths),
	XTS_CASE(every_length_in_place_ending_at_a_guard, xts_all_paths),
	XTS_CASE(split_requests_at_a_guard, xts_all_paths),
	XTS_CASE(key_and_iv_at_a_guard, xts_all_paths),
	{}
};

XTS_SUITE(bounds, cases);
