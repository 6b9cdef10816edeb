// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finding the next pages of dm-crypt's bios.
 *
 * A request names one sector, and only the bio names the rest.  dm-crypt keeps
 * these in one allocation, in this order:
 *
 *	its context	a completion, two bios' addresses, an iterator in each
 *	the request
 *	callback data	the context's address, the request's scatterlists
 *	the source bio
 *
 * A read's destination is that bio too.  A write's is allocated apart.
 *
 * None of that is an interface, so what is read here is a hint: it may become a
 * prefetch address, and nothing else.  Each pointer must lie where that layout
 * puts it, each load may fault, and if anything differs we go without.
 */
#include <linux/bio.h>
#include <linux/blkdev.h>
#include <linux/completion.h>
#include <linux/moduleparam.h>
#include <linux/prefetch.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "counter.h"
#include "lookahead.h"

bool xts_lookahead_on __read_mostly = true;
module_param_named(lookahead, xts_lookahead_on, bool, 0644);
MODULE_PARM_DESC(lookahead, "Prefetch the next page of a bio or scatterlist (default Y)");

/* Pages found before their turn, and requests like dm-crypt's that did not check out */
DEFINE_XTS_COUNTER(lookahead_found);
static DEFINE_XTS_COUNTER(lookahead_missed);

/* How dm-crypt's context begins */
struct context {
	struct completion restart;
	const struct bio *bio_in;
	union {
		struct {
			struct bvec_iter iter_in;
			const struct bio *bio_out;
			struct bvec_iter iter_out;
		} newer;
		struct {
			const struct bio *bio_out;
			struct bvec_iter iter_in, iter_out;
		} older;
	};
};

/**
 * struct place - where dm-crypt stands in a bio
 * @bio: the bio
 * @at: an iterator at this request's sector
 */
struct place {
	const struct bio *bio;
	struct bvec_iter at;
};

/*
 * Whether @above comes soon after @below.  Debian's kernels need 520 bytes, and
 * debugging options add to that.
 */
static bool near(const void *below, const void *above)
{
	return (unsigned long)above - (unsigned long)below < SZ_2K;
}

/*
 * Whether @address is in the direct map, and so away from devices' registers, where
 * a load can have effects.  Those are among vmalloc's areas and in the first megabyte.
 */
static bool in_ram(const void *address)
{
	return (unsigned long)address >= PAGE_OFFSET + SZ_1M && address < high_memory;
}

/* copy_from_kernel_nofault(), but inline: a bio takes many of these. */
static __always_inline bool peek(void *dst, const void *src, size_t size)
{
	BUILD_BUG_ON(size % sizeof(u32));

	for (size_t at = 0; at + sizeof(u64) <= size; at += sizeof(u64))
		__get_kernel_nofault(dst + at, src + at, u64, fault);
	if (size % sizeof(u64))
		__get_kernel_nofault(dst + size - sizeof(u32), src + size - sizeof(u32), u32, fault);
	return true;
fault:
	return false;
}

#define PEEK(dst, src)	peek(&(dst), src, sizeof(dst))

/* Read the iterator at @iter into @place, and say whether it lies in @place's bio. */
static __always_inline bool peek_place(struct place *place, const struct bvec_iter *iter)
{
	struct bvec_iter whole, *at = &place->at;

	return PEEK(whole, &place->bio->bi_iter) && PEEK(*at, iter) &&
	       at->bi_size <= whole.bi_size && at->bi_idx >= whole.bi_idx &&
	       at->bi_sector - whole.bi_sector == (whole.bi_size - at->bi_size) >> SECTOR_SHIFT;
}

/* Where @bv starts, reckoned from @sg so that no struct page is read */
static unsigned long address_of(struct bio_vec bv, struct scatterlist *sg)
{
	unsigned long pages = ((long)bv.bv_page - (long)sg_page(sg)) / (long)sizeof(struct page);

	return (unsigned long)sg_virt(sg) - sg->offset + pages * PAGE_SIZE + bv.bv_offset;
}

/* Get what is left of @entry from the iterator @at on. */
static bool peek_rest(struct bio_vec *rest, const struct bio_vec *entry, struct bvec_iter at)
{
	struct bio_vec copy;

	if (!PEEK(copy, entry))
		return false;
	at.bi_idx = 0;	/* the copy is a vector of one */
	*rest = mp_bvec_iter_bvec(&copy, at);
	return true;
}

/* List a bio's pages from @place on, which must be where @sg is. */
static bool list(struct xts_pages *pages, const struct place *place, struct scatterlist *sg)
{
	unsigned long start = (unsigned long)sg_virt(sg), end;
	unsigned int left = place->at.bi_size, count = 0;
	const struct bio_vec *entry;
	struct bio_vec bv;

	if (!PEEK(entry, &place->bio->bi_io_vec))
		return false;
	entry += place->at.bi_idx;
	/* A few callers keep their vectors on a stack or in vmalloc's areas.  That is no miss. */
	if (!in_ram(entry))
		return true;
	if (!peek_rest(&bv, entry, place->at) || bv.bv_len < sg->length ||
	    address_of(bv, sg) != start)
		return false;

	for (;;) {
		end = start + min(bv.bv_len, left);
		left -= end - start;
		do {
			pages->start[count++] = start;
			start = (start & PAGE_MASK) + PAGE_SIZE;
		} while (start < end && count <= XTS_LISTED);
		if (!left || count > XTS_LISTED)
			break;

		if (!PEEK(bv, ++entry))
			return false;
		start = address_of(bv, sg);
		/*
		 * A prefetch that misses the TLB stalls the CPU for a walk of the page
		 * tables.  But several walks can run at once, so start them all now.
		 * Doing so to adjacent pages only upsets the CPU's own prefetcher.
		 */
		if (start != end)
			prefetch((void *)start);
	}
	pages->count = count;
	return true;
}

static bool list_both(struct xts_lookahead *memory, const struct skcipher_request *req)
{
	const void *data = req->base.data;
	const struct context *context;
	struct place in, out;
	bool newer;

	if (!in_ram(req) || !near(req, data) || !PEEK(context, data) || !near(context, req) ||
	    !PEEK(in.bio, &context->bio_in) || !near(data, in.bio))
		return false;
	newer = peek_place(&in, &context->newer.iter_in);
	if ((!newer && !peek_place(&in, &context->older.iter_in)) || in.at.bi_size < req->cryptlen)
		return false;

	/* Most of a database's bios have no next page. */
	if (in.at.bi_size <= PAGE_SIZE - offset_in_page(req->src->offset))
		return true;

	if (!list(&memory->src, &in, req->src) ||
	    !PEEK(out.bio, newer ? &context->newer.bio_out : &context->older.bio_out))
		return false;
	if (out.bio == in.bio)
		return true;
	return in_ram(out.bio) &&
	       peek_place(&out, newer ? &context->newer.iter_out : &context->older.iter_out) &&
	       out.at.bi_size == in.at.bi_size && list(&memory->dst, &out, req->dst);
}

/* Make @memory's lists start at @req, which is at @here, or be empty.  Preemption must be off. */
void xts_list_pages(struct xts_lookahead *memory, const struct skcipher_request *req,
		    struct xts_hint here)
{
	/* This is nearly always a bio's first page. */
	xts_catch_up(here);

	memory->src.count = 0;
	memory->dst.count = 0;
	if (!READ_ONCE(xts_lookahead_on))
		return;

	pagefault_disable();
	if (!list_both(memory, req))
		__this_cpu_inc(lookahead_missed);
	pagefault_enable();
}
