// SPDX-License-Identifier: GPL-2.0-only
/*
 * Data as a disk meets it.  A bio's pages lie anywhere in memory, and a pool
 * larger than the caches has left them by the time that a page comes round.
 */

#include <linux/mm.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "pool.h"

/* Each page's private field holds this function's address. */
bool bench_pool_owns(struct page *page)
{
	return page_private(page) == (unsigned long)bench_pool_owns;
}

/*
 * Take up to @mib, but at most a quarter of the available memory, and nothing
 * that the OOM killer would have to find.  The pool may end up empty.
 */
void bench_pool_fill(struct bench_pool *pool, unsigned int mib)
{
	/* Zeroing also makes a hypervisor give each page memory of its own. */
	const gfp_t gfp = GFP_KERNEL | __GFP_ZERO | __GFP_NORETRY | __GFP_NOWARN;
	unsigned int wanted;

	if (pool->count && pool->asked_mib == mib)
		return;
	bench_pool_free(pool);

	wanted = min_t(long, mib * (SZ_1M / PAGE_SIZE), si_mem_available() / 4);
	pool->pages = kvmalloc_array(wanted, sizeof(*pool->pages), GFP_KERNEL | __GFP_NOWARN);
	pool->asked_mib = mib;
	while (pool->pages && pool->count < wanted && !fatal_signal_pending(current)) {
		unsigned int other = get_random_u32() % (pool->count + 1);
		struct page *page = alloc_page(gfp);

		if (!page)
			break;
		set_page_private(page, (unsigned long)bench_pool_owns);
		pool->pages[pool->count] = page;
		swap(pool->pages[pool->count], pool->pages[other]);
		pool->count++;
		cond_resched();
	}
}

void bench_pool_free(struct bench_pool *pool)
{
	unsigned int i;

	for (i = 0; i < pool->count; i++) {
		set_page_private(pool->pages[i], 0);
		__free_page(pool->pages[i]);
		cond_resched();
	}
	kvfree(pool->pages);
	*pool = (struct bench_pool) {};
}

struct page *bench_pool_next(struct bench_pool *pool)
{
	if (pool->next == pool->count)
		pool->next = 0;
	return pool->pages[pool->next++];
}
