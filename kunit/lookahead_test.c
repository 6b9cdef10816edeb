// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests that look like dm-crypt's, with each thing that lookahead reads made
 * wrong in turn.  The output is always right, and nothing faults.
 * selftests/lookahead.sh has the real dm-crypt.
 */
#include <linux/bio.h>

#include "../src/context.h"
#include "../src/walk.h"
#include "harness.h"

#define PAGES		4

/* Laid out as lookahead.c describes.  The bio is pages 2, 0 and 3, at sector 800. */
struct fake {
	struct completion restart;
	const struct bio *bio_in;
	union {
		struct bvec_iter at;
		struct {
			const struct bio *bio_out;
			struct bvec_iter at;
		} older;
	};
	u8 request[sizeof(struct skcipher_request)] CRYPTO_MINALIGN_ATTR;
	const void *context;
	struct scatterlist sg;
	struct bio bio;
	struct bio_vec vector[PAGES];
	struct page *pages;
};

KUNIT_DEFINE_ACTION_WRAPPER(drop_pages, put_page, struct page *);

static struct page *new_pages(struct kunit *test, unsigned int count)
{
	struct page *pages = alloc_pages(GFP_KERNEL | __GFP_COMP, ilog2(count));

	KUNIT_ASSERT_NOT_NULL(test, pages);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, drop_pages, pages), 0);
	return pages;
}

static void reset(struct fake *fake)
{
	/* The last entry is past the bio's end. */
	static const int order[PAGES] = { 2, 0, 3, 1 };

	for (int n = 0; n < PAGES; n++)
		bvec_set_page(&fake->vector[n], fake->pages + order[n], PAGE_SIZE, 0);
	fake->bio.bi_io_vec = fake->vector;
	fake->bio.bi_iter = (struct bvec_iter){ .bi_sector = 800, .bi_size = 3 * PAGE_SIZE };
	fake->context = fake;
	fake->bio_in = &fake->bio;
	memset(&fake->older, 0, sizeof(fake->older));
	fake->at = fake->bio.bi_iter;
	sg_init_table(&fake->sg, 1);
	sg_set_page(&fake->sg, fake->pages + order[0], PAGE_SIZE, 0);
}

static struct fake *new_fake(struct kunit *test)
{
	struct fake *fake = kunit_kzalloc(test, sizeof(*fake), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, fake);
	fake->pages = new_pages(test, PAGES);
	reset(fake);
	xts_run_on(test, 0);
	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	return fake;
}

/* Decrypt what @fake->sg names, and return how far from it the driver prefetched. */
static long send(struct kunit *test, struct fake *fake)
{
	struct skcipher_request *req = (void *)fake->request;
	struct xts_vector vec = xts_vector(test, 64, fake->sg.length);

	memcpy(sg_virt(&fake->sg), vec.cipher, vec.len);
	skcipher_request_set_sync_tfm(req, xts_tfm(test));
	skcipher_request_set_callback(req, 0, NULL, &fake->context);
	skcipher_request_set_crypt(req, &fake->sg, &fake->sg, vec.len, vec.iv);
	KUNIT_ASSERT_EQ(test, crypto_skcipher_decrypt(req), 0);
	KUNIT_EXPECT_EQ(test, memcmp(sg_virt(&fake->sg), vec.plain, vec.len), 0);
	return per_cpu_ptr(xts_aesni_ctx(&xts_tfm(test)->base)->cpus, 0)->lookahead.distance;
}

/* Go through the bio as dm-crypt does.  @distances has one for each page of it. */
static void walk(struct kunit *test, struct fake *fake, struct bvec_iter *at, unsigned int sector,
		 const long *distances)
{
	u64 found = xts_counter(test, "lookahead_found");
	u64 missed = xts_counter(test, "lookahead_missed");

	for (*at = fake->bio.bi_iter; at->bi_size; bio_advance_iter(&fake->bio, at, sector)) {
		struct bio_vec here = bio_iter_iovec(&fake->bio, *at);

		sg_set_page(&fake->sg, here.bv_page, sector, here.bv_offset);
		KUNIT_EXPECT_EQ_MSG(test, send(test, fake), *distances, "%u left", at->bi_size);
		if (here.bv_len == sector)
			found += *distances++ != XTS_NEAR_AHEAD;
	}
	KUNIT_EXPECT_EQ(test, xts_counter(test, "lookahead_found"), found);
	KUNIT_EXPECT_EQ(test, xts_counter(test, "lookahead_missed"), missed);
}

static const long scattered[] = { -2 * PAGE_SIZE, 3 * PAGE_SIZE, XTS_NEAR_AHEAD };

static void finds_each_next_page_and_stops_at_the_last(struct kunit *test)
{
	struct fake *fake = new_fake(test);

	walk(test, fake, &fake->at, XTS_SECTOR, scattered);
	walk(test, fake, &fake->at, PAGE_SIZE, scattered);
}

static void finds_them_in_the_older_layout(struct kunit *test)
{
	struct fake *fake = new_fake(test);

	fake->older.bio_out = &fake->bio;
	walk(test, fake, &fake->older.at, PAGE_SIZE, scattered);
}

/* A clone that starts and ends inside entries of several pages */
static void follows_a_split_bio_through_large_entries(struct kunit *test)
{
	static const long distances[] = { PAGE_SIZE - 1024, -3 * PAGE_SIZE, XTS_NEAR_AHEAD };
	struct fake *fake = new_fake(test);

	bvec_set_page(&fake->vector[1], fake->pages + 2, 2 * PAGE_SIZE, 0);
	bvec_set_page(&fake->vector[2], fake->pages, 2 * PAGE_SIZE, 0);
	bio_advance_iter(&fake->bio, &fake->bio.bi_iter, PAGE_SIZE + 1024);
	fake->bio.bi_iter.bi_size = 2 * PAGE_SIZE;
	walk(test, fake, &fake->at, XTS_SECTOR, distances);
}

/* Send the request as it stands, and put @fake right again. */
static void expect_miss(struct kunit *test, struct fake *fake, const char *what, long value)
{
	u64 missed = xts_counter(test, "lookahead_missed");

	KUNIT_EXPECT_EQ_MSG(test, send(test, fake), XTS_NEAR_AHEAD, "%s %#lx", what, value);
	KUNIT_EXPECT_EQ_MSG(test, xts_counter(test, "lookahead_missed"), missed + 1, "%s %#lx",
			    what, value);
	reset(fake);
}

#define EXPECT_MISS_WITH(member, value) do {			\
	fake->member = (typeof(fake->member))(value);		\
	expect_miss(test, fake, #member, (long)fake->member);	\
} while (0)

static void wild_pointers_are_not_followed(struct kunit *test)
{
	struct fake *fake = new_fake(test);
	const unsigned long wild[] = {
		0, 1, PAGE_SIZE, TASK_SIZE_MAX, 1UL << 63, PAGE_OFFSET - 8, -8UL, VSYSCALL_ADDR,
		(unsigned long)LIST_POISON1, (unsigned long)high_memory - 1,
		(unsigned long)xts_arena() - 8, (unsigned long)xts_plaintext(),
	};

	for (int n = 0; n < ARRAY_SIZE(wild); n++) {
		EXPECT_MISS_WITH(context, wild[n]);
		EXPECT_MISS_WITH(bio_in, wild[n]);
		EXPECT_MISS_WITH(bio.bi_io_vec, wild[n]);
		EXPECT_MISS_WITH(vector[0].bv_page, wild[n]);

		/* This one cannot be checked, and only ever becomes a prefetch. */
		fake->vector[1].bv_page = (void *)wild[n];
		send(test, fake);
		reset(fake);
	}
}

static void near_misses_are_not_believed(struct kunit *test)
{
	struct fake *fake = new_fake(test);

	for (int by = -1; by <= 1; by += 2) {
		for (long bytes = by; abs(bytes) <= 8; bytes *= 8) {
			EXPECT_MISS_WITH(context, fake->context + 2 * bytes);
			EXPECT_MISS_WITH(bio_in, (void *)fake->bio_in + bytes);
			EXPECT_MISS_WITH(bio.bi_io_vec, (void *)fake->vector + bytes);
		}
		EXPECT_MISS_WITH(bio.bi_io_vec, fake->vector + by);
		EXPECT_MISS_WITH(at.bi_idx, by);
		EXPECT_MISS_WITH(at.bi_sector, fake->at.bi_sector + by);
		EXPECT_MISS_WITH(at.bi_size, fake->at.bi_size + by * XTS_SECTOR);
		EXPECT_MISS_WITH(vector[0].bv_page, fake->vector[0].bv_page + by);
		EXPECT_MISS_WITH(vector[0].bv_offset, by);
	}
	EXPECT_MISS_WITH(vector[0].bv_len, PAGE_SIZE - 1);
}

/* These addresses pass every check, so here the loads do fault. */
static void vector_that_ends_at_an_unmapped_page(struct kunit *test)
{
	struct bio_vec *end = (void *)xts_arena() + XTS_ARENA_SIZE;
	struct fake *fake = new_fake(test);

	EXPECT_MISS_WITH(bio.bi_io_vec, end);
	end[-1] = fake->vector[0];
	EXPECT_MISS_WITH(bio.bi_io_vec, end - 1);

	/* The bio's last page leads to no load past the vector, which would count as a miss. */
	fake->bio.bi_io_vec = memcpy(end - 3, fake->vector, 3 * sizeof(*end));
	walk(test, fake, &fake->at, XTS_SECTOR, scattered);
}

static void other_callers_are_not_looked_at(struct kunit *test)
{
	u64 before = xts_counter(test, "lookahead_found") + xts_counter(test, "lookahead_missed");

	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	xts_check_both(test, xts_vector(test, 64, PAGE_SIZE), &xts_flat, &xts_flat);
	KUNIT_EXPECT_EQ(test, xts_counter(test, "lookahead_found") +
			      xts_counter(test, "lookahead_missed"), before);
}

/* The driver's inline functions are compiled here too, on these stand-ins. */
bool xts_lookahead_on;
static unsigned long lookups;

unsigned long xts_distance_in_bio(const struct skcipher_request *req)
{
	return ++lookups * SZ_1M;
}

static void each_page_is_looked_up_once(struct kunit *test)
{
	struct fake *fake = new_fake(test);
	struct skcipher_request *req = (void *)fake->request;
	struct xts_lookahead memory = {};

	lookups = 0;
	skcipher_request_set_callback(req, 0, NULL, &fake->context);
	skcipher_request_set_crypt(req, &fake->sg, &fake->sg, XTS_SECTOR, NULL);
	for (unsigned long src = PAGE_SIZE; src < 3 * PAGE_SIZE; src += XTS_SECTOR)
		KUNIT_EXPECT_EQ(test, xts_look_ahead(&memory, req, src) - src,
				src / PAGE_SIZE * SZ_1M);
	KUNIT_EXPECT_EQ(test, xts_look_ahead(&memory, req, XTS_SECTOR), XTS_SECTOR + 3 * SZ_1M);

	req->base.data = NULL;
	KUNIT_EXPECT_EQ(test, xts_look_ahead(&memory, req, 0), XTS_NEAR_AHEAD);
}

static void a_run_prefetches_the_next_run(struct kunit *test)
{
	u8 *first = page_address(new_pages(test, 2)), *second = page_address(new_pages(test, 1));
	struct scatterlist sg[2];
	struct xts_cursor src = { sg };
	const u8 *in;

	sg_init_table(sg, 2);
	sg_set_buf(&sg[0], first, 2 * PAGE_SIZE);
	sg_set_buf(&sg[1], second, PAGE_SIZE);
	xts_lookahead_on = true;
	in = xts_cursor_take(&src, PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, xts_run_ahead(&src, in, 2 * PAGE_SIZE) - (long)in, PAGE_SIZE);
	in = xts_cursor_take(&src, PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, xts_run_ahead(&src, in, PAGE_SIZE), (unsigned long)second);
	KUNIT_EXPECT_EQ(test, xts_run_ahead(&src, in, 0) - (long)in, XTS_NEAR_AHEAD);
	xts_lookahead_on = false;
	KUNIT_EXPECT_EQ(test, xts_run_ahead(&src, in, PAGE_SIZE) - (long)in, XTS_NEAR_AHEAD);
}

/* All paths share the code that looks. */
static struct kunit_case cases[] = {
	XTS_CASE(finds_each_next_page_and_stops_at_the_last, xts_simd_paths),
	XTS_CASE(finds_them_in_the_older_layout, NULL),
	XTS_CASE(follows_a_split_bio_through_large_entries, NULL),
	XTS_CASE(wild_pointers_are_not_followed, xts_simd_paths),
	XTS_CASE(near_misses_are_not_believed, NULL),
	XTS_CASE(vector_that_ends_at_an_unmapped_page, NULL),
	XTS_CASE(other_callers_are_not_looked_at, NULL),
	XTS_CASE(each_page_is_looked_up_once, NULL),
	XTS_CASE(a_run_prefetches_the_next_run, NULL),
	{}
};

XTS_SUITE(lookahead, cases);
