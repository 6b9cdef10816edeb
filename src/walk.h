/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Cutting a request's scatterlists into flat runs.
 *
 * skcipher_walk would do this, but it may allocate, refuses hardirq context,
 * and knows nothing of stealing.  x86-64 maps all memory, so an entry is flat
 * even where it spans pages.
 */
#ifndef XTS_AESNI_WALK_H
#define XTS_AESNI_WALK_H

#include <crypto/xts.h>
#include <linux/minmax.h>
#include <linux/scatterlist.h>

#include "lookahead.h"

struct xts_cursor {
	struct scatterlist *sg;
	unsigned int offset;
};

/* How many bytes lie flat at @at.  The list must have at least one more. */
static __always_inline unsigned int xts_cursor_span(struct xts_cursor *at)
{
	while (at->offset == at->sg->length) {
		at->sg = sg_next(at->sg);
		at->offset = 0;
	}
	return at->sg->length - at->offset;
}

/* Return the address of the next @len bytes, which lie flat, and pass them. */
static __always_inline u8 *xts_cursor_take(struct xts_cursor *at, unsigned int len)
{
	u8 *bytes = sg_virt(at->sg) + at->offset;

	at->offset += len;
	return bytes;
}

/* These two are for the rare block that straddles entries, so all paths share them. */
static noinline void xts_cursor_read(struct xts_cursor *at, u8 *buffer, unsigned int len)
{
	for (unsigned int n; len; buffer += n, len -= n) {
		n = min(len, xts_cursor_span(at));
		memcpy(buffer, xts_cursor_take(at, n), n);
	}
}

static noinline void xts_cursor_write(struct xts_cursor *at, const u8 *buffer, unsigned int len)
{
	for (unsigned int n; len; buffer += n, len -= n) {
		n = min(len, xts_cursor_span(at));
		memcpy(xts_cursor_take(at, n), buffer, n);
	}
}

/*
 * How many of the @left bytes one call can do where they lie: a page at most,
 * since preemption is off meanwhile.  Zero means that an entry ends inside the
 * next block, or inside the two that stealing needs together.
 */
static __always_inline unsigned int xts_next_run(struct xts_cursor *src, struct xts_cursor *dst,
						 unsigned int left)
{
	unsigned int src_span = xts_cursor_span(src), dst_span = xts_cursor_span(dst);
	unsigned int flat = min3(src_span, dst_span, (unsigned int)PAGE_SIZE);

	if (flat >= left)
		return left;
	return round_down(min(flat, left - XTS_BLOCK_SIZE), XTS_BLOCK_SIZE);
}

/* What the run at @in should prefetch, given that @src is past it and @left bytes follow. */
static __always_inline unsigned long xts_run_ahead(struct xts_cursor *src, const u8 *in,
						   unsigned int left)
{
	if (!left || !READ_ONCE(xts_lookahead_on))
		return (unsigned long)in + XTS_NEAR_AHEAD;
	xts_cursor_span(src);
	return (unsigned long)xts_cursor_take(src, 0);
}

#endif /* XTS_AESNI_WALK_H */
