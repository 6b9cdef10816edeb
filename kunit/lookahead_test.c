// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests that look like dm-crypt's, with each thing that lookahead reads made
 * wrong in turn.  The output is always right, and nothing faults.
 * selftests/lookahead.sh has the real dm-crypt.
 */
#include <linux/bio.h>
#include <linux/vmalloc.h>

#include "../src/context.h"
#include "harness.h"

/* Enough for a source and a destination that each take several lists */
#define LONG_BIO	(2 * XTS_LISTED + 3)
#define PAGES		(8 * XTS_LISTED)

/* A bio, and the scatterlist for its sector in hand */
struct side {
	struct scatterlist sg;
	struct bio bio;
	struct bio_vec vector[LONG_BIO];
};

/* Laid out as lookahead.c describes */
struct fake {
	struct completion restart;
	union {
		struct {
			const struct bio *bio_in;
			struct bvec_iter iter_in;
			const struct bio *bio_out;
			struct bvec_iter iter_out;
		};
		struct {
			const struct bio *bio_in, *bio_out;
			struct bvec_iter iter_in, iter_out;
		} older;
	};
	u8 request[sizeof(struct skcipher_request)] CRYPTO_MINALIGN_ATTR;
	const void *context;
	struct side in, out;
	struct page *pages;
	enum xts_dir dir;
};

KUNIT_DEFINE_ACTION_WRAPPER(drop_pages, put_page, struct page *);

static struct page *new_pages(struct kunit *test, unsigned int count)
{
	struct page *pages = alloc_pages(GFP_KERNEL | __GFP_COMP, ilog2(count));

	KUNIT_ASSERT_NOT_NULL(test, pages);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, drop_pages, pages), 0);
	return pages;
}

/* A bio of three scattered pages.  Its vector goes on past its end. */
static void reset_side(struct side *side, struct page *pages, int stride, sector_t sector)
{
	for (int n = 0; n < LONG_BIO; n++)
		bvec_set_page(&side->vector[n], pages + (n + 1) * stride % (PAGES / 2), PAGE_SIZE, 0);
	side->bio.bi_io_vec = side->vector;
	side->bio.bi_iter = (struct bvec_iter){ .bi_sector = sector, .bi_size = 3 * PAGE_SIZE };
	sg_init_table(&side->sg, 1);
	sg_set_page(&side->sg, side->vector[0].bv_page, PAGE_SIZE, 0);
}

/* Reads are in place. */
static struct side *destination(struct fake *fake)
{
	return fake->dir == XTS_ENCRYPT ? &fake->out : &fake->in;
}

static void start_bio(struct fake *fake)
{
	fake->context = fake;
	fake->bio_in = &fake->in.bio;
	fake->iter_in = fake->bio_in->bi_iter;
	fake->bio_out = &destination(fake)->bio;
	fake->iter_out = fake->bio_out->bi_iter;
}

static void reset(struct fake *fake)
{
	reset_side(&fake->in, fake->pages, 27, 800);
	reset_side(&fake->out, fake->pages + PAGES / 2, 45, 4896);
	start_bio(fake);
}

static struct fake *new_fake(struct kunit *test, enum xts_dir dir)
{
	struct fake *fake = kunit_kzalloc(test, sizeof(*fake), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, fake);
	fake->pages = new_pages(test, PAGES);
	fake->dir = dir;
	reset(fake);
	xts_run_on(test, 0);
	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	return fake;
}

/* Do the sector that the scatterlists name, and return what the driver chose to prefetch. */
static struct xts_hint send(struct kunit *test, struct fake *fake)
{
	struct scatterlist *src = &fake->in.sg, *dst = &destination(fake)->sg;
	struct xts_aesni_cpu *cpu = per_cpu_ptr(xts_aesni_ctx(&xts_tfm(test)->base)->cpus, 0);
	struct xts_vector vec = xts_vector(test, 64, src->length);
	struct skcipher_request *req = (void *)fake->request;

	memcpy(sg_virt(src), xts_input(&vec, fake->dir), vec.len);
	skcipher_request_set_sync_tfm(req, xts_tfm(test));
	skcipher_request_set_callback(req, 0, NULL, &fake->context);
	skcipher_request_set_crypt(req, src, dst, vec.len, vec.iv);
	KUNIT_ASSERT_EQ(test, fake->dir == XTS_ENCRYPT ? crypto_skcipher_encrypt(req) :
							 crypto_skcipher_decrypt(req), 0);
	KUNIT_EXPECT_EQ(test, memcmp(sg_virt(dst), xts_output(&vec, fake->dir), vec.len), 0);
	return xts_hint_at(sg_virt(src) + cpu->lookahead.distance.src,
			   sg_virt(src) + cpu->lookahead.distance.dst);
}

/* Point @side's scatterlist at the sector at @at, and return where its bio's next page starts. */
static unsigned long aim(struct side *side, struct bvec_iter at, unsigned int sector)
{
	struct bio_vec bv = bio_iter_iovec(&side->bio, at);

	sg_set_page(&side->sg, bv.bv_page, sector, bv.bv_offset);
	bio_advance_iter(&side->bio, &at, bv.bv_len);
	if (!at.bi_size)
		return (unsigned long)sg_virt(&side->sg) + XTS_NEAR_AHEAD;
	bv = bio_iter_iovec(&side->bio, at);
	return (unsigned long)bvec_virt(&bv);
}

/* Go through the bios as dm-crypt does.  A page's sectors prefetch the next page, in step. */
static void walk_with(struct kunit *test, struct fake *fake, struct bvec_iter *in,
		      struct bvec_iter *out, unsigned int sector)
{
	u64 found = xts_counter(test, "lookahead_found") - 1;
	u64 missed = xts_counter(test, "lookahead_missed");
	struct xts_hint want = {};

	while (in->bi_size) {
		struct xts_hint next = { aim(&fake->in, *in, sector),
					 aim(destination(fake), *out, sector) };
		struct xts_hint got = send(test, fake);

		if (!want.src || PAGE_ALIGNED(sg_virt(&fake->in.sg))) {
			want = next;
			found++;
		}
		KUNIT_EXPECT_EQ_MSG(test, got.src, want.src, "%u left", in->bi_size);
		if (fake->dir == XTS_ENCRYPT)
			KUNIT_EXPECT_EQ_MSG(test, got.dst, want.dst, "%u left", in->bi_size);
		want.src += sector;
		want.dst += sector;
		bio_advance_iter(&fake->in.bio, in, sector);
		bio_advance_iter(&destination(fake)->bio, out, sector);
	}
	KUNIT_EXPECT_EQ(test, xts_counter(test, "lookahead_found"), found);
	KUNIT_EXPECT_EQ(test, xts_counter(test, "lookahead_missed"), missed);
}

static void walk(struct kunit *test, struct fake *fake, unsigned int sector)
{
	start_bio(fake);
	walk_with(test, fake, &fake->iter_in, &fake->iter_out, sector);
}

static void finds_each_next_page_and_stops_at_the_last(struct kunit *test)
{
	xts_for_each_dir(dir) {
		struct fake *fake = new_fake(test, dir);

		walk(test, fake, XTS_SECTOR);
		walk(test, fake, PAGE_SIZE);
	}
}

static void goes_on_from_one_list_to_the_next(struct kunit *test)
{
	static const int sizes[] = { 1, XTS_LISTED, XTS_LISTED + 1, XTS_LISTED + 2, LONG_BIO };
	struct fake *fake = new_fake(test, XTS_ENCRYPT);

	for (int n = 0; n < ARRAY_SIZE(sizes); n++) {
		fake->in.bio.bi_iter.bi_size = sizes[n] * PAGE_SIZE;
		fake->out.bio.bi_iter.bi_size = sizes[n] * PAGE_SIZE;
		walk(test, fake, PAGE_SIZE);
	}

	/* And where an entry is longer than a list */
	bvec_set_page(&fake->out.vector[0], fake->pages + PAGES / 2, LONG_BIO * PAGE_SIZE, 0);
	walk(test, fake, PAGE_SIZE);
}

static void finds_them_in_the_older_layout(struct kunit *test)
{
	xts_for_each_dir(dir) {
		struct fake *fake = new_fake(test, dir);

		fake->older.bio_out = &destination(fake)->bio;
		fake->older.iter_in = fake->in.bio.bi_iter;
		fake->older.iter_out = destination(fake)->bio.bi_iter;
		walk_with(test, fake, &fake->older.iter_in, &fake->older.iter_out, PAGE_SIZE);
	}
}

/* A clone that starts and ends inside entries of several pages */
static void follows_a_split_bio_through_large_entries(struct kunit *test)
{
	struct fake *fake = new_fake(test, XTS_DECRYPT);

	bvec_set_page(&fake->in.vector[1], fake->pages + 2, 2 * PAGE_SIZE, 0);
	bvec_set_page(&fake->in.vector[2], fake->pages, 2 * PAGE_SIZE, 0);
	bio_advance_iter(&fake->in.bio, &fake->in.bio.bi_iter, PAGE_SIZE + 1024);
	fake->in.bio.bi_iter.bi_size = 2 * PAGE_SIZE;
	walk(test, fake, XTS_SECTOR);
}

/* Send the request as it stands, and put @fake right again. */
static void expect_nothing(struct kunit *test, struct fake *fake, bool miss, const char *what,
			   long value)
{
	u64 missed = xts_counter(test, "lookahead_missed");
	struct xts_hint got = send(test, fake);

	KUNIT_EXPECT_PTR_EQ_MSG(test, (void *)(fake->dir == XTS_ENCRYPT ? got.dst : got.src),
				sg_virt(&destination(fake)->sg) + XTS_NEAR_AHEAD,
				"%s %#lx", what, value);
	KUNIT_EXPECT_EQ_MSG(test, xts_counter(test, "lookahead_missed"), missed + miss, "%s %#lx",
			    what, value);
	reset(fake);
}

#define EXPECT_NOTHING_WITH(fake, member, value, miss) do {			\
	(fake)->member = (typeof((fake)->member))(value);			\
	expect_nothing(test, fake, miss, #member, (long)(fake)->member);	\
} while (0)

#define EXPECT_MISS_WITH(fake, member, value)	EXPECT_NOTHING_WITH(fake, member, value, true)

static void wild_pointers_are_not_followed(struct kunit *test)
{
	struct fake *read = new_fake(test, XTS_DECRYPT), *write = new_fake(test, XTS_ENCRYPT);
	const unsigned long wild[] = {
		(unsigned long)high_memory - 1, (unsigned long)page_address(read->pages),
		(unsigned long)xts_arena() - 8,
		/* The rest are not in RAM's map. */
		0, 1, PAGE_SIZE, TASK_SIZE_MAX, 1UL << 63, PAGE_OFFSET - 8, -8UL, VSYSCALL_ADDR,
		(unsigned long)LIST_POISON1, VMALLOC_START,
	};

	for (int n = 0; n < ARRAY_SIZE(wild); n++) {
		EXPECT_MISS_WITH(read, context, wild[n]);
		EXPECT_MISS_WITH(read, bio_in, wild[n]);
		EXPECT_MISS_WITH(write, bio_out, wild[n]);
		EXPECT_NOTHING_WITH(read, in.bio.bi_io_vec, wild[n], n < 3);
		EXPECT_NOTHING_WITH(write, out.bio.bi_io_vec, wild[n], n < 3);
		EXPECT_MISS_WITH(read, in.vector[0].bv_page, wild[n]);
		EXPECT_MISS_WITH(write, out.vector[0].bv_page, wild[n]);

		/* These cannot be checked, and only ever become prefetches. */
		write->in.vector[1].bv_page = (void *)wild[n];
		write->in.vector[1].bv_len = wild[n];
		write->out.vector[1].bv_page = (void *)wild[n];
		send(test, write);
		reset(write);
	}
}

static void near_misses_are_not_believed(struct kunit *test)
{
	struct fake *read = new_fake(test, XTS_DECRYPT), *write = new_fake(test, XTS_ENCRYPT);

	for (int by = -1; by <= 1; by += 2) {
		for (long bytes = by; abs(bytes) <= 8; bytes *= 8) {
			EXPECT_MISS_WITH(read, context, read->context + 2 * bytes);
			EXPECT_MISS_WITH(read, bio_in, (void *)read->bio_in + bytes);
			EXPECT_MISS_WITH(write, bio_out, (void *)write->bio_out + bytes);
			EXPECT_MISS_WITH(read, in.bio.bi_io_vec, (void *)read->in.vector + bytes);
		}
		EXPECT_MISS_WITH(read, in.bio.bi_io_vec, read->in.vector + by);
		EXPECT_MISS_WITH(read, iter_in.bi_sector, read->iter_in.bi_sector + by);
		EXPECT_MISS_WITH(write, iter_out.bi_sector, write->iter_out.bi_sector + by);
		EXPECT_MISS_WITH(read, iter_in.bi_size, read->iter_in.bi_size + by * XTS_SECTOR);
		EXPECT_MISS_WITH(read, in.vector[0].bv_page, read->in.vector[0].bv_page + by);
		EXPECT_MISS_WITH(write, out.vector[0].bv_page, write->out.vector[0].bv_page + by);
		EXPECT_MISS_WITH(read, in.vector[0].bv_offset, by);
	}
	EXPECT_MISS_WITH(read, iter_in.bi_idx, 1);
	EXPECT_MISS_WITH(write, iter_out.bi_idx, 1);
	EXPECT_MISS_WITH(read, in.vector[0].bv_len, PAGE_SIZE - 1);
}

KUNIT_DEFINE_ACTION_WRAPPER(drop_area, vfree, void *);

/* Devices are mapped among vmalloc's areas.  This one holds what would check out. */
static void nothing_is_read_where_devices_may_be(struct kunit *test)
{
	struct fake *fake = new_fake(test, XTS_ENCRYPT);
	struct side *copy = vmalloc(sizeof(*copy));

	KUNIT_ASSERT_NOT_NULL(test, copy);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, drop_area, copy), 0);
	*copy = fake->out;
	EXPECT_NOTHING_WITH(fake, out.bio.bi_io_vec, &copy->vector[0], false);
	EXPECT_MISS_WITH(fake, bio_out, &copy->bio);
	/* VGA's memory.  A load from there would be a miss. */
	EXPECT_NOTHING_WITH(fake, out.bio.bi_io_vec, __va(0xa0000), false);
}

/* These addresses pass every check, so here the loads do fault. */
static void vector_that_ends_at_an_unmapped_page(struct kunit *test)
{
	struct bio_vec *end = (void *)xts_arena() + XTS_ARENA_SIZE;
	struct fake *fake = new_fake(test, XTS_DECRYPT);

	EXPECT_MISS_WITH(fake, in.bio.bi_io_vec, end);
	end[-1] = fake->in.vector[0];
	EXPECT_MISS_WITH(fake, in.bio.bi_io_vec, end - 1);

	/* The bio's last page leads to no load past the vector, which would count as a miss. */
	fake->in.bio.bi_io_vec = memcpy(end - 3, fake->in.vector, 3 * sizeof(*end));
	walk(test, fake, XTS_SECTOR);
}

static void other_callers_are_not_looked_at(struct kunit *test)
{
	u64 before = xts_counter(test, "lookahead_found") + xts_counter(test, "lookahead_missed");

	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	xts_check_both(test, xts_vector(test, 64, PAGE_SIZE), &xts_flat, &xts_flat);
	KUNIT_EXPECT_EQ(test, xts_counter(test, "lookahead_found") +
			      xts_counter(test, "lookahead_missed"), before);
}

/* All paths share the code that looks. */
static struct kunit_case cases[] = {
	XTS_CASE(finds_each_next_page_and_stops_at_the_last, xts_simd_paths),
	XTS_CASE(goes_on_from_one_list_to_the_next, NULL),
	XTS_CASE(finds_them_in_the_older_layout, NULL),
	XTS_CASE(follows_a_split_bio_through_large_entries, NULL),
	XTS_CASE(wild_pointers_are_not_followed, xts_simd_paths),
	XTS_CASE(near_misses_are_not_believed, NULL),
	XTS_CASE(nothing_is_read_where_devices_may_be, NULL),
	XTS_CASE(vector_that_ends_at_an_unmapped_page, NULL),
	XTS_CASE(other_callers_are_not_looked_at, NULL),
	{}
};

XTS_SUITE(lookahead, cases);
