/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Prefetching within a page, for when the one before or after it is not known.
 */
#ifndef XTS_AESNI_HINT_H
#define XTS_AESNI_HINT_H

#include <linux/cache.h>
#include <linux/mm.h>
#include <linux/prefetch.h>

/*
 * With no next page, a call prefetches this far ahead in its own.  Less does not
 * cover the wait for memory, and more holds up the first loads.
 */
#define XTS_NEAR_AHEAD	768

/* An address for a source, and one for its destination.  They are only ever prefetched. */
struct xts_hint {
	unsigned long src, dst;
};

static __always_inline struct xts_hint xts_hint_at(const void *src, const void *dst)
{
	return (struct xts_hint){ (unsigned long)src, (unsigned long)dst };
}

static __always_inline struct xts_hint xts_near(struct xts_hint here)
{
	return (struct xts_hint){ here.src + XTS_NEAR_AHEAD, here.dst + XTS_NEAR_AHEAD };
}

/* Nothing has prefetched @here.  Get as far as xts_near(), while the tweak is being made. */
static __always_inline void xts_catch_up(struct xts_hint here)
{
#pragma GCC unroll 16
	for (unsigned int at = 0; at < XTS_NEAR_AHEAD; at += L1_CACHE_BYTES) {
		prefetch((void *)here.src + at);
		prefetch((void *)here.dst + at);
	}
}

/* What to prefetch while doing @here, of which nothing more is known */
static __always_inline struct xts_hint xts_alone(struct xts_hint here)
{
	if (PAGE_ALIGNED(here.src))
		xts_catch_up(here);
	return xts_near(here);
}

#endif /* XTS_AESNI_HINT_H */
