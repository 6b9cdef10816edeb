// SPDX-License-Identifier: GPL-2.0-only
/* However a request's scatterlists divide and place it, the bytes are the same. */
#include "harness.h"

static void set_key(struct kunit *test)
{
	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
}

/* @shape on either side, on both, and in place both ways. */
static void check_shape(struct kunit *test, unsigned int len, const struct xts_shape *shape)
{
	struct xts_vector vec = xts_vector(test, 64, len);

	xts_check_both(test, vec, shape, &xts_flat);
	xts_check_both(test, vec, &xts_flat, shape);
	xts_check_both(test, vec, shape, shape);
	xts_check_both(test, vec, shape, &xts_in_place);
	xts_check_both(test, vec, shape, &xts_aliased);
}

static void check_short_lengths(struct kunit *test, const struct xts_shape *shape)
{
	static const unsigned int lens[] = { 16, 17, 31, 32, 47, 200, XTS_SECTOR, 521 };

	set_key(test);
	for (unsigned int n = 0; n < ARRAY_SIZE(lens); n++)
		check_shape(test, lens[n], shape);
}

static void every_alignment(struct kunit *test)
{
	static const unsigned int lens[] = { 16, 31, XTS_SECTOR, 777 };

	set_key(test);
	for (unsigned int offset = 0; offset < 64; offset++) {
		const struct xts_shape src = { .offset = PAGE_SIZE + offset };
		/* As 7 is odd, the destination meets every alignment too. */
		const struct xts_shape dst = { .offset = PAGE_SIZE + offset * 7 % 64 };

		for (unsigned int n = 0; n < ARRAY_SIZE(lens); n++) {
			xts_check_both(test, xts_vector(test, 64, lens[n]), &src, &dst);
			xts_check_both(test, xts_vector(test, 64, lens[n]), &src, &xts_in_place);
		}
	}
}

static void every_tail_in_place_at_every_split(struct kunit *test)
{
	set_key(test);
	for (unsigned int len = 16; len < 4 * AES_BLOCK_SIZE; len++) {
		for (unsigned int cut = 0; cut <= len; cut++)
			xts_check_both(test, xts_vector(test, 64, len),
				       XTS_SHAPE(XTS_CUTS(cut)), &xts_in_place);
	}
}

/* The same after a whole sector, so that the tail follows the main loop. */
static void every_tail_in_place_at_every_late_split(struct kunit *test)
{
	set_key(test);
	for (unsigned int len = XTS_SECTOR + 16; len < XTS_SECTOR + 32; len++) {
		for (unsigned int cut = XTS_SECTOR - 1; cut <= len; cut++)
			xts_check_both(test, xts_vector(test, 64, len),
				       XTS_SHAPE(XTS_CUTS(cut)), &xts_in_place);
	}
}

static void source_and_destination_split_apart(struct kunit *test)
{
	struct xts_vector vec = xts_vector(test, 64, 41);

	set_key(test);
	for (unsigned int src = 1; src <= vec.len; src++) {
		for (unsigned int dst = 1; dst <= vec.len; dst++)
			xts_check_both(test, vec, XTS_SHAPE(XTS_CUTS(src)),
				       XTS_SHAPE(XTS_CUTS(dst)));
	}
}

/* Keyslots come through AF_ALG, as sectors that a page boundary cuts anywhere. */
static void sector_at_every_split(struct kunit *test)
{
	struct xts_vector vec = xts_vector(test, 48, XTS_SECTOR);

	xts_setkey(test, xts_tfm(test), vec.key, vec.keylen);
	for (unsigned int cut = 1; cut < XTS_SECTOR; cut++) {
		const struct xts_shape shape = { .offset = PAGE_SIZE - cut, XTS_CUTS(cut) };

		xts_check_both(test, vec, &shape, cut % 2 ? &xts_flat : &xts_in_place);
	}
}

static void entries_smaller_than_a_block(struct kunit *test)
{
	set_key(test);
	check_shape(test, 16, XTS_SHAPE(.rest = 1));
	check_shape(test, 71, XTS_SHAPE(.rest = 1));
	check_short_lengths(test, XTS_SHAPE(.rest = 7));
	check_short_lengths(test, XTS_SHAPE(.rest = 15, .reversed = true));
}

static void entries_of_about_a_block(struct kunit *test)
{
	check_short_lengths(test, XTS_SHAPE(.rest = 16));
	check_short_lengths(test, XTS_SHAPE(.rest = 17));
}

static void empty_entries(struct kunit *test)
{
	check_short_lengths(test, XTS_SHAPE(XTS_CUTS(0)));
	check_short_lengths(test, XTS_SHAPE(XTS_CUTS(0, 0, 16, 0, 0, 5, 0)));
	check_short_lengths(test, XTS_SHAPE(XTS_CUTS(9, 0, 7, 0, 496, 0, 1, 0)));
}

static void chained_tables(struct kunit *test)
{
	check_short_lengths(test, XTS_SHAPE(.rest = 24, .chained = true));
	check_short_lengths(test, XTS_SHAPE(XTS_CUTS(0, 16, 0), .rest = 160, .chained = true));
}

static void list_longer_than_the_request(struct kunit *test)
{
	check_short_lengths(test, XTS_SHAPE(.slack = 1));
	check_short_lengths(test, XTS_SHAPE(.slack = PAGE_SIZE));
	check_short_lengths(test, XTS_SHAPE(XTS_CUTS(20), .slack = 100));
}

static void offsets_beyond_the_first_page(struct kunit *test)
{
	check_short_lengths(test, XTS_SHAPE(.offset = 3 * PAGE_SIZE + 5, .far = true));
	check_short_lengths(test, XTS_SHAPE(.offset = 2 * PAGE_SIZE - 9, .rest = 40, .far = true));
}

static void entry_across_a_page_boundary(struct kunit *test)
{
	set_key(test);
	for (unsigned int before = 1; before < 47; before++)
		check_shape(test, 47, XTS_SHAPE(.offset = PAGE_SIZE - before));
	check_shape(test, XTS_SECTOR, XTS_SHAPE(.offset = PAGE_SIZE - 256));
	check_shape(test, PAGE_SIZE, XTS_SHAPE(.offset = 1));
}

static void entries_of_several_pages(struct kunit *test)
{
	const unsigned int len = 5 * PAGE_SIZE + 9;

	set_key(test);
	check_shape(test, len, XTS_SHAPE(.offset = 3));
	check_shape(test, len, XTS_SHAPE(XTS_CUTS(2 * PAGE_SIZE + 1, 0, 3 * PAGE_SIZE)));
}

/* AF_ALG: whole pages in, and a user's buffer out, cut at its page boundaries. */
static void af_alg_request(struct kunit *test)
{
	const struct xts_shape src = { .rest = PAGE_SIZE, .gap = PAGE_SIZE, .chained = true };
	static const unsigned int offsets[] = { 0, 16, 1001 };

	set_key(test);
	for (unsigned int n = 0; n < ARRAY_SIZE(offsets); n++)
		xts_check_both(test, xts_vector(test, 64, SZ_64K), &src,
			       XTS_SHAPE(.offset = offsets[n], XTS_CUTS(PAGE_SIZE - offsets[n]),
					 .rest = PAGE_SIZE, .gap = PAGE_SIZE));
}

static struct kunit_case cases[] = {
	XTS_CASE(every_alignment, xts_simd_paths),
	XTS_LONG_CASE(every_alignment, xts_fallback_path),
	XTS_CASE(every_tail_in_place_at_every_split, xts_all_paths),
	XTS_CASE(every_tail_in_place_at_every_late_split, xts_simd_paths),
	XTS_LONG_CASE(every_tail_in_place_at_every_late_split, xts_fallback_path),
	XTS_CASE(source_and_destination_split_apart, xts_simd_paths),
	XTS_LONG_CASE(source_and_destination_split_apart, xts_fallback_path),
	XTS_CASE(sector_at_every_split, xts_simd_paths),
	XTS_LONG_CASE(sector_at_every_split, xts_fallback_path),
	XTS_CASE(entries_smaller_than_a_block, xts_all_paths),
	XTS_CASE(entries_of_about_a_block, xts_all_paths),
	XTS_CASE(empty_entries, xts_all_paths),
	XTS_CASE(chained_tables, xts_all_paths),
	XTS_CASE(list_longer_than_the_request, xts_all_paths),
	XTS_CASE(offsets_beyond_the_first_page, xts_all_paths),
	XTS_CASE(entry_across_a_page_boundary, xts_all_paths),
	XTS_CASE(entries_of_several_pages, xts_all_paths),
	XTS_CASE(af_alg_request, xts_all_paths),
	{}
};

XTS_SUITE(scatterlist, cases);
