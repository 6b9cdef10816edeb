/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_POOL_H
#define BENCH_POOL_H

#include <linux/mm_types.h>

/* The pages that bios carry, in random order.  All zeroes is an empty pool. */
struct bench_pool {
	struct page **pages;
	unsigned int count;
	unsigned int next;
	unsigned int asked_mib;
};

void bench_pool_fill(struct bench_pool *pool, unsigned int mib);
void bench_pool_free(struct bench_pool *pool);
struct page *bench_pool_next(struct bench_pool *pool);
bool bench_pool_owns(struct page *page);

#endif
