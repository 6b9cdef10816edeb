/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Choosing what a request prefetches.
 *
 * The CPU's prefetcher starts afresh on each page, so a page that is not in the
 * cache costs several times its AES.  The cure is to fetch the next page while
 * doing this one, and only the true next page helps.  lookahead.c finds it.
 */
#ifndef XTS_AESNI_LOOKAHEAD_H
#define XTS_AESNI_LOOKAHEAD_H

#include <crypto/skcipher.h>
#include <linux/mm.h>

#include "hint.h"

/* How many pages one look at a bio serves.  16 is a little slower, and 64 too large. */
#define XTS_LISTED	32

/* Where some of a bio's pages start, in order.  The last may be the first of the next list. */
struct xts_pages {
	unsigned int count;
	unsigned long start[XTS_LISTED + 1];
};

/**
 * struct xts_lookahead - what one CPU remembers of the bios that it is working on
 * @next_src: where the next sector is, if it is in the same page
 * @distance: from there to the two addresses that it should prefetch
 * @page: that page's place in @src
 * @src: the source's pages
 * @dst: the destination's, if they are others
 */
struct xts_lookahead {
	unsigned long next_src;
	struct xts_hint distance;
	unsigned int page;
	struct xts_pages src, dst;
};

extern bool xts_lookahead_on;
DECLARE_PER_CPU(unsigned long, lookahead_found);

void xts_list_pages(struct xts_lookahead *memory, const struct skcipher_request *req,
		    struct xts_hint here);

/*
 * Choose the distances for the page at @here.  Both are from the source, whose
 * sectors then sweep both next pages even if the destination's lie otherwise.
 */
static __always_inline void xts_turn_page(struct xts_lookahead *memory,
					  const struct skcipher_request *req, struct xts_hint here)
{
	struct xts_hint ahead = xts_near(here);
	unsigned int page = memory->page + 1;
	bool expected = page < memory->src.count && here.src == memory->src.start[page];

	if (expected)
		__this_cpu_inc(lookahead_found);
	if (!expected || page == XTS_LISTED) {
		xts_list_pages(memory, req, here);
		page = 0;
	}

	if (page + 1 < memory->src.count)
		ahead.src = memory->src.start[page + 1];
	if (page + 1 < memory->dst.count)
		ahead.dst = memory->dst.start[page + 1];
	memory->distance = (struct xts_hint){ ahead.src - here.src, ahead.dst - here.src };
	memory->page = page;
}

/* What to prefetch while doing @req, which is flat at @here.  Preemption must be off. */
static __always_inline struct xts_hint xts_look_ahead(struct xts_lookahead *memory,
						      const struct skcipher_request *req,
						      struct xts_hint here)
{
	/* dm-crypt's callback data is a pointer and then this scatterlist. */
	if (unlikely((void *)req->src != req->base.data + sizeof(void *)))
		return xts_alone(here);

	if (unlikely(here.src != memory->next_src || PAGE_ALIGNED(here.src)))
		xts_turn_page(memory, req, here);
	memory->next_src = here.src + req->cryptlen;
	return (struct xts_hint){ here.src + memory->distance.src, here.src + memory->distance.dst };
}

#endif /* XTS_AESNI_LOOKAHEAD_H */
