// SPDX-License-Identifier: GPL-2.0-only
/*
 * The addresses that the assembly is told to prefetch.  Wrong ones would lose
 * most of the speed and change no byte, so the driver's request.h is compiled
 * here around a stand-in for the assembly.  lookahead_test.c shows that the pages
 * are found, and the proof that the assembly prefetches what it is told to.
 */
#include "../src/request.h"
#include "harness.h"

#define PAGES		(2 * XTS_LISTED + 3)

/* What request.h takes from the rest of the driver */
unsigned int xts_tuning;
bool xts_lookahead_on;
DEFINE_PER_CPU(unsigned long, lookahead_found);

static struct xts_hint told[3];
static unsigned int calls, lookups, this_page;

static void record(const struct xts_aesni_key *key, const u8 *src, u8 *dst, unsigned int len,
		   u8 *tweak, unsigned long src_ahead, unsigned long dst_ahead, unsigned int flags)
{
	told[calls++ % ARRAY_SIZE(told)] = (struct xts_hint){ src_ahead, dst_ahead };
}

static void no_tweaks(const struct xts_aesni_key *key, const u8 *iv, u8 (*tweaks)[16],
		      unsigned int shift)
{
}

/* A bio's pages.  Nothing touches them, so they may be anyone's. */
static void *src_page(unsigned int n)
{
	return __va(SZ_32M + n * 37 % 128 * PAGE_SIZE);
}

static void *dst_page(unsigned int n)
{
	return __va(SZ_64M + n * 21 % 128 * PAGE_SIZE);
}

void xts_list_pages(struct xts_lookahead *memory, const struct skcipher_request *req,
		    struct xts_hint here)
{
	lookups++;
	memory->src.count = min(PAGES - this_page, XTS_LISTED + 1);
	memory->dst.count = memory->src.count;
	for (unsigned int n = 0; n < memory->src.count; n++) {
		memory->src.start[n] = (unsigned long)src_page(this_page + n);
		memory->dst.start[n] = (unsigned long)dst_page(this_page + n);
	}
}

static int walk(struct skcipher_request *req)
{
	return xts_walk(req, record, true);
}

/* dm-crypt's callback data */
struct buffers {
	void *context;
	struct scatterlist src[2], dst[2];
};

static void send(struct kunit *test, struct buffers *buffers, unsigned int len, bool as_dm_crypt)
{
	SYNC_SKCIPHER_REQUEST_ON_STACK(req, xts_tfm(test));
	u8 iv[AES_BLOCK_SIZE] = {};

	calls = 0;
	skcipher_request_set_sync_tfm(req, xts_tfm(test));
	skcipher_request_set_callback(req, 0, NULL, as_dm_crypt ? buffers : NULL);
	skcipher_request_set_crypt(req, buffers->src, buffers->dst, len, iv);
	KUNIT_ASSERT_EQ(test, xts_crypt(req, record, no_tweaks, walk), 0);
}

static void send_sector(struct kunit *test, unsigned int page, unsigned int at, unsigned int len,
			bool as_dm_crypt)
{
	struct buffers buffers;

	this_page = page;
	sg_init_one(buffers.src, src_page(page) + at, len);
	sg_init_one(buffers.dst, dst_page(page) + at, len);
	send(test, &buffers, len, as_dm_crypt);
}

#define EXPECT_TOLD(call, src_ahead, dst_ahead) do {				\
	KUNIT_EXPECT_PTR_EQ(test, (void *)told[call].src, src_ahead);		\
	KUNIT_EXPECT_PTR_EQ(test, (void *)told[call].dst, dst_ahead);		\
} while (0)

static void set_up(struct kunit *test)
{
	xts_run_on(test, 0);
	xts_setkey(test, xts_tfm(test), xts_key(0), 64);
	xts_lookahead_on = true;
	lookups = 0;
}

static void a_sector_is_told_its_part_of_the_next_page(struct kunit *test)
{
	for (unsigned int len = XTS_SECTOR; len <= PAGE_SIZE; len *= 8) {
		set_up(test);
		for (unsigned int page = 0; page < PAGES - 1; page++) {
			for (unsigned int at = 0; at < PAGE_SIZE; at += len) {
				send_sector(test, page, at, len, true);
				EXPECT_TOLD(0, src_page(page + 1) + at, dst_page(page + 1) + at);
			}
		}
		send_sector(test, PAGES - 1, 0, len, true);
		EXPECT_TOLD(0, src_page(PAGES - 1) + XTS_NEAR_AHEAD,
			    dst_page(PAGES - 1) + XTS_NEAR_AHEAD);
		KUNIT_EXPECT_EQ(test, lookups, DIV_ROUND_UP(PAGES, XTS_LISTED));
	}
}

static void a_page_out_of_turn_is_looked_up(struct kunit *test)
{
	set_up(test);
	send_sector(test, 0, 0, PAGE_SIZE, true);
	send_sector(test, 5, 0, PAGE_SIZE, true);
	EXPECT_TOLD(0, src_page(6), dst_page(6));
}

static void another_caller_is_told_its_own_page(struct kunit *test)
{
	set_up(test);
	send_sector(test, 0, 0, PAGE_SIZE, false);
	EXPECT_TOLD(0, src_page(0) + XTS_NEAR_AHEAD, dst_page(0) + XTS_NEAR_AHEAD);
	KUNIT_EXPECT_EQ(test, lookups, 0);
}

static void a_run_is_told_the_next_run(struct kunit *test)
{
	struct buffers buffers;

	set_up(test);
	sg_init_table(buffers.src, 2);
	sg_set_buf(&buffers.src[0], src_page(0), 2 * PAGE_SIZE);
	sg_set_buf(&buffers.src[1], src_page(1), PAGE_SIZE);
	sg_init_table(buffers.dst, 2);
	sg_set_buf(&buffers.dst[0], dst_page(0), PAGE_SIZE);
	sg_set_buf(&buffers.dst[1], dst_page(1), 2 * PAGE_SIZE);

	send(test, &buffers, 3 * PAGE_SIZE, false);
	EXPECT_TOLD(0, src_page(0) + PAGE_SIZE, dst_page(1));
	EXPECT_TOLD(1, src_page(1), dst_page(1) + PAGE_SIZE);
	EXPECT_TOLD(2, src_page(1) + XTS_NEAR_AHEAD, dst_page(1) + PAGE_SIZE + XTS_NEAR_AHEAD);

	xts_lookahead_on = false;
	send(test, &buffers, 3 * PAGE_SIZE, false);
	EXPECT_TOLD(0, src_page(0) + XTS_NEAR_AHEAD, dst_page(0) + XTS_NEAR_AHEAD);
}

static struct kunit_case cases[] = {
	XTS_CASE(a_sector_is_told_its_part_of_the_next_page, NULL),
	XTS_CASE(a_page_out_of_turn_is_looked_up, NULL),
	XTS_CASE(another_caller_is_told_its_own_page, NULL),
	XTS_CASE(a_run_is_told_the_next_run, NULL),
	{}
};

XTS_SUITE(hint, cases);
