// SPDX-License-Identifier: GPL-2.0-only
/* Lengths and tweaks that NIST's vectors do not reach, against the generic XTS. */
#include <linux/mm.h>

#include "harness.h"

/* SP 800-38E's limit on a data unit */
#define MAX_LEN		(AES_BLOCK_SIZE << 20)
#define MAX_PAGES	(MAX_LEN / PAGE_SIZE)

static void every_length_to_1100(struct kunit *test)
{
	xts_sweep(test, AES_BLOCK_SIZE, XTS_SWEEP_END, false, &xts_flat, &xts_flat);
}

static void every_length_to_1100_with_every_key(struct kunit *test)
{
	xts_sweep(test, AES_BLOCK_SIZE, XTS_SWEEP_END, true, &xts_flat, &xts_in_place);
}

/* The driver pauses after each page's work, and stealing must survive that. */
static void every_length_around_a_page(struct kunit *test)
{
	xts_sweep(test, PAGE_SIZE - 1, PAGE_SIZE + 33, false, &xts_flat, &xts_flat);
}

/* A step of 17 meets most counts of blocks, each with another tail. */
static void lengths_to_a_page(struct kunit *test)
{
	for (unsigned int len = XTS_SWEEP_END; len < PAGE_SIZE; len += 17)
		xts_sweep(test, len, len, false, &xts_flat, &xts_flat);
}

static void sector_sizes(struct kunit *test)
{
	static const unsigned int sizes[] = { 512, 520, 528, 1024, 2048, 4096, 4160 };

	xts_for_each_keylen(keylen) {
		xts_setkey(test, xts_tfm(test), xts_key(0), keylen);
		for (unsigned int n = 0; n < ARRAY_SIZE(sizes); n++) {
			struct xts_vector vec = xts_vector(test, keylen, sizes[n]);

			xts_check_both(test, vec, &xts_flat, &xts_flat);
			xts_check_both(test, vec, &xts_flat, &xts_in_place);
		}
	}
}

static void check_tweak(struct kunit *test, unsigned int keylen, unsigned int len, u128 tweak)
{
	struct xts_vector vec = { .key = xts_key(0), .keylen = keylen, .len = len };

	xts_set_tweak(&vec, tweak);
	xts_solve(test, &vec);
	xts_check_both(test, vec, &xts_flat, &xts_in_place);
}

/* Stealing doubles the tweak once, which carries out of bit 63, bit 127, both or neither. */
static void both_carries_at_17_to_31_bytes(struct kunit *test)
{
	const u128 others = (u128)0x1234567890abcdef << 64 | 0x7edcba0987654321;

	xts_for_each_keylen(keylen) {
		xts_setkey(test, xts_tfm(test), xts_key(0), keylen);
		for (unsigned int len = 17; len <= 31; len++) {
			for (u128 carries = 0; carries < 4; carries++)
				check_tweak(test, keylen, len,
					    others | (carries & 1) << 63 | (carries >> 1) << 127);
		}
	}
}

/* Tweaks that never carry, always carry, and carry once at each place in a batch. */
static void extreme_tweaks(struct kunit *test)
{
	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	check_tweak(test, 64, XTS_SWEEP_END, 0);
	check_tweak(test, 64, XTS_SWEEP_END, ~(u128)0);
	for (unsigned int bit = 0; bit < 128; bit++)
		check_tweak(test, 64, XTS_SECTOR + 17, (u128)1 << bit);
}

/* A scatterlist that names one page over and over, so that a long request needs little memory. */
static struct scatterlist *repeat_page(struct kunit *test, const u8 *page, unsigned int nents)
{
	struct scatterlist *sg = kunit_kmalloc_array(test, nents, sizeof(*sg), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, sg);
	sg_init_table(sg, nents);
	for (unsigned int n = 0; n < nents; n++)
		sg_set_buf(&sg[n], page, PAGE_SIZE);
	return sg;
}

static void check_refused(struct kunit *test, const unsigned int *lens, unsigned int count)
{
	struct scatterlist *src = repeat_page(test, xts_plaintext(), MAX_PAGES + 1);
	struct scatterlist *dst = repeat_page(test, xts_arena(), MAX_PAGES + 1);
	u8 iv[AES_BLOCK_SIZE] = {};

	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	memset(xts_arena(), XTS_POISON, PAGE_SIZE);
	for (unsigned int n = 0; n < count; n++) {
		xts_for_each_dir(dir) {
			int err = xts_path_request(test, xts_tfm(test), dir, src, dst, lens[n], iv);

			KUNIT_ASSERT_EQ_MSG(test, err, -EINVAL, "%u bytes", lens[n]);
			KUNIT_ASSERT_NULL(test, memchr_inv(xts_arena(), XTS_POISON, PAGE_SIZE));
			KUNIT_ASSERT_NULL(test, memchr_inv(iv, 0, sizeof(iv)));
		}
	}
}

static void less_than_a_block_is_refused(struct kunit *test)
{
	unsigned int lens[AES_BLOCK_SIZE];

	for (unsigned int n = 0; n < ARRAY_SIZE(lens); n++)
		lens[n] = n;
	check_refused(test, lens, ARRAY_SIZE(lens));
}

static void more_than_2_20_blocks_is_refused(struct kunit *test)
{
	static const unsigned int lens[] = {
		MAX_LEN + 1, MAX_LEN + 15, MAX_LEN + 16, MAX_LEN + PAGE_SIZE, SZ_2G, UINT_MAX
	};

	check_refused(test, lens, ARRAY_SIZE(lens));
}

static u128 next_page_tweak(u128 tweak)
{
	for (unsigned int n = 0; n < PAGE_SIZE / AES_BLOCK_SIZE; n++)
		tweak = tweak << 1 ^ (tweak >> 127 ? 0x87 : 0);
	return tweak;
}

/*
 * The generic XTS would take minutes over 16 MiB, so it checks a sample of the
 * pages, the last among them, each as a request that starts at that page's tweak.
 */
static void check_longest(struct kunit *test, enum xts_dir dir)
{
	const unsigned int stride = MAX_PAGES / 8;
	struct xts_vector vec = xts_vector(test, 32, PAGE_SIZE);
	struct scatterlist *src = repeat_page(test, vec.plain, MAX_PAGES);
	struct scatterlist *dst = repeat_page(test, xts_arena(), MAX_PAGES);
	u8 *samples = xts_arena() + PAGE_SIZE;
	u128 tweak = xts_tweak(&vec);

	for (unsigned int page = stride - 1; page < MAX_PAGES; page += stride)
		sg_set_buf(&dst[page], samples + page / stride * PAGE_SIZE, PAGE_SIZE);
	memset(samples, XTS_POISON, MAX_PAGES / stride * PAGE_SIZE);
	xts_setkey(test, xts_tfm(test), vec.key, vec.keylen);
	KUNIT_ASSERT_EQ(test, xts_path_request(test, xts_tfm(test), dir, src, dst, MAX_LEN, vec.iv),
			0);

	for (unsigned int page = 0; page < MAX_PAGES; page++, tweak = next_page_tweak(tweak)) {
		u8 *out = samples + page / stride * PAGE_SIZE;

		if (page % stride != stride - 1)
			continue;
		xts_set_tweak(&vec, tweak);
		if (dir == XTS_ENCRYPT)
			xts_solve(test, &vec);
		else
			xts_generic(test, &vec, out);
		KUNIT_ASSERT_EQ_MSG(test, memcmp(out, xts_output(&vec, dir), PAGE_SIZE), 0,
				    "page %u", page);
	}
}

static void exactly_2_20_blocks_encrypt(struct kunit *test)
{
	check_longest(test, XTS_ENCRYPT);
}

static void exactly_2_20_blocks_decrypt(struct kunit *test)
{
	check_longest(test, XTS_DECRYPT);
}

static struct kunit_case cases[] = {
	XTS_CASE(every_length_to_1100, xts_all_paths),
	XTS_LONG_CASE(every_length_to_1100_with_every_key, xts_all_paths),
	XTS_CASE(every_length_around_a_page, xts_all_paths),
	XTS_LONG_CASE(lengths_to_a_page, xts_simd_paths),
	XTS_CASE(sector_sizes, xts_all_paths),
	XTS_CASE(both_carries_at_17_to_31_bytes, xts_all_paths),
	XTS_CASE(extreme_tweaks, xts_simd_paths),
	XTS_LONG_CASE(extreme_tweaks, xts_fallback_path),
	XTS_CASE(less_than_a_block_is_refused, xts_all_paths),
	XTS_CASE(more_than_2_20_blocks_is_refused, xts_all_paths),
	XTS_CASE(exactly_2_20_blocks_encrypt, xts_simd_paths),
	XTS_CASE(exactly_2_20_blocks_decrypt, xts_simd_paths),
	XTS_LONG_CASE(exactly_2_20_blocks_encrypt, xts_fallback_path),
	{}
};

XTS_SUITE(length, cases);
