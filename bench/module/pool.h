/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_POOL_H
#define BENCH_POOL_H

#include <linux/bio.h>
#include <linux/sizes.h>

#define POOL_RUN_SIZE	SZ_64K

/**
 * struct bench_pool - the pages that bios carry.  All zeroes is an empty pool.
 * @runs: the pages: runs of neighbours, in random order, and then single ones
 * @scattered: the same pages, each in a random place
 * @count: of either
 * @in_runs: how many are in runs, which is all unless memory is fragmented
 * @next: in either
 * @held: a ring of other owners' pages, with a place for each page written
 * @next_held: its oldest place
 * @asked_mib: the size that the job wanted
 */
struct bench_pool {
	struct page **runs;
	struct page **scattered;
	unsigned int count;
	unsigned int in_runs;
	unsigned int next;
	struct page **held;
	unsigned int next_held;
	unsigned int asked_mib;
};

void bench_pool_fill(struct bench_pool *pool, unsigned int mib);
void bench_pool_free(struct bench_pool *pool);
struct bio_vec bench_pool_next(struct bench_pool *pool, bool folios, unsigned int max_len);
bool bench_pool_owns(struct page *page);
void bench_pool_hold(struct bench_pool *pool, struct bio *bio);

#endif
