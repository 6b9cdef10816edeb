// SPDX-License-Identifier: GPL-2.0-only
/*
 * Data as a disk meets it.  A bio's pages lie anywhere in memory, and a pool
 * larger than the caches has left them by the time that a page comes round.
 */

#include <linux/mm.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "pool.h"

#define RUN_PAGES	(POOL_RUN_SIZE / PAGE_SIZE)

/* Zeroing also makes a hypervisor give each page memory of its own. */
#define POOL_GFP	(GFP_KERNEL | __GFP_ZERO | __GFP_NORETRY | __GFP_NOWARN)

/* Each page's private field holds this function's address. */
bool bench_pool_owns(struct page *page)
{
	return page_private(page) == (unsigned long)bench_pool_owns;
}

static unsigned int ring_size(unsigned int count)
{
	return count / 4;
}

static void add(struct bench_pool *pool, struct page *page)
{
	unsigned int last = pool->count++, other = get_random_u32() % pool->count;

	set_page_private(page, (unsigned long)bench_pool_owns);
	pool->runs[last] = page;
	pool->scattered[last] = page;
	swap(pool->scattered[last], pool->scattered[other]);
}

static bool add_run(struct bench_pool *pool)
{
	unsigned int place = get_random_u32() % (pool->count / RUN_PAGES + 1) * RUN_PAGES, i;
	struct page *first = alloc_pages(POOL_GFP, ilog2(RUN_PAGES));

	if (!first)
		return false;
	split_page(first, ilog2(RUN_PAGES));
	for (i = 0; i < RUN_PAGES; i++) {
		add(pool, first + i);
		swap(pool->runs[pool->count - 1], pool->runs[place + i]);
	}
	pool->in_runs = pool->count;
	return true;
}

static bool add_single(struct bench_pool *pool)
{
	struct page *page = alloc_page(POOL_GFP);

	if (page)
		add(pool, page);
	return page;
}

/*
 * Take up to @mib, but at most a quarter of the available memory, and nothing
 * that the OOM killer would have to find.  The pool may end up empty.
 */
void bench_pool_fill(struct bench_pool *pool, unsigned int mib)
{
	unsigned int wanted;

	if (pool->count && pool->asked_mib == mib)
		return;
	bench_pool_free(pool);

	wanted = min_t(long, mib * (SZ_1M / PAGE_SIZE), si_mem_available() / 4);
	pool->runs = kvcalloc(2 * wanted + ring_size(wanted), sizeof(*pool->runs),
			      GFP_KERNEL | __GFP_NOWARN);
	if (!pool->runs)
		return;
	pool->scattered = pool->runs + wanted;
	pool->held = pool->scattered + wanted;
	pool->asked_mib = mib;
	while (pool->count + RUN_PAGES <= wanted && !fatal_signal_pending(current) && add_run(pool))
		cond_resched();
	while (pool->count < wanted && !fatal_signal_pending(current) && add_single(pool))
		cond_resched();
}

void bench_pool_free(struct bench_pool *pool)
{
	unsigned int i;

	for (i = 0; i < pool->count; i++) {
		if (i < ring_size(pool->count) && pool->held[i])
			put_page(pool->held[i]);
		set_page_private(pool->runs[i], 0);
		__free_page(pool->runs[i]);
		cond_resched();
	}
	kvfree(pool->runs);
	*pool = (struct bench_pool) {};
}

/* The next page, or with @folios as much of the next run as fits in @max_len. */
struct bio_vec bench_pool_next(struct bench_pool *pool, bool folios, unsigned int max_len)
{
	struct page **pages = folios ? pool->runs : pool->scattered;
	struct bio_vec piece = {};

	if (pool->next >= (folios ? pool->in_runs : pool->count))
		pool->next = 0;
	piece.bv_page = pages[pool->next];
	do {
		piece.bv_len += PAGE_SIZE;
		pool->next++;
	} while (folios && piece.bv_len < max_len && pool->next % RUN_PAGES);
	return piece;
}

/*
 * Whether @page came straight from the page allocator, as dm-crypt's do, and ends
 * within @len.  Such a page's owner has to expect a stranger's reference.
 */
static bool is_buffer(struct page *page, unsigned int len)
{
	return !PageTail(page) && page_count(page) == 1 && !PageSlab(page) &&
	       page_size(page) <= len;
}

/*
 * A drive has many writes in flight, so dm-crypt's buffers have left the cache by
 * the time it gets them again.  Keep @bio's from being freed until a quarter of
 * the pool's size has been written after them.
 */
void bench_pool_hold(struct bench_pool *pool, struct bio *bio)
{
	struct bvec_iter iter;
	struct bio_vec each;

	bio_for_each_segment(each, bio, iter) {
		struct page **place = &pool->held[pool->next_held];

		if (*place)
			put_page(*place);
		*place = is_buffer(each.bv_page, iter.bi_size) ? each.bv_page : NULL;
		if (*place)
			get_page(*place);
		if (++pool->next_held == ring_size(pool->count))
			pool->next_held = 0;
	}
}
