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

#include "xts_aesni.h"

/**
 * struct xts_lookahead - what one CPU remembers, to look once for a page's sectors
 * @next_src: where the next sector of that page is
 * @distance: from there to what it should prefetch
 */
struct xts_lookahead {
	unsigned long next_src;
	unsigned long distance;
};

extern bool xts_lookahead_on;

unsigned long xts_distance_in_bio(const struct skcipher_request *req);

/* The address to prefetch while doing @req, which is flat at @src. */
static __always_inline unsigned long xts_look_ahead(struct xts_lookahead *memory,
						    const struct skcipher_request *req,
						    unsigned long src)
{
	/* dm-crypt's callback data is a pointer and then this scatterlist. */
	if (unlikely((void *)req->src != req->base.data + sizeof(void *)))
		return src + XTS_NEAR_AHEAD;

	if (src != memory->next_src || PAGE_ALIGNED(src))
		memory->distance = xts_distance_in_bio(req);
	memory->next_src = src + req->cryptlen;
	return src + memory->distance;
}

#endif /* XTS_AESNI_LOOKAHEAD_H */
