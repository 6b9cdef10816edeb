// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finding the next page of dm-crypt's bio.
 *
 * A request names one sector, and only the bio names the rest.  dm-crypt keeps
 * these in one allocation, in this order:
 *
 *	its context	a completion, the bio's address, an iterator at this sector
 *	the request
 *	callback data	the context's address, the request's scatterlists
 *	the bio
 *
 * None of that is an interface, so what is read here is a hint: it may become a
 * prefetch address, and nothing else.  Each pointer must lie where that layout
 * puts it, each load may fault, and if anything differs we go without.
 */
#include <linux/bio.h>
#include <linux/blkdev.h>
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

/* How many entries touch_entries() takes at once.  8 and 32 measure alike. */
#define TOUCHED	16

/* Next pages found, and requests like dm-crypt's that did not check out */
DEFINE_XTS_COUNTER(lookahead_found);
DEFINE_XTS_COUNTER(lookahead_missed);

/*
 * Whether @above comes soon after @below.  Debian's kernels need 520 bytes, and
 * debugging options add to that.
 */
static bool near(const void *below, const void *above)
{
	return (unsigned long)above - (unsigned long)below < SZ_2K;
}

/* Whether a load from @address can only work or fault.  A vector may be on a stack. */
static bool in_kernel(const void *address)
{
	return (unsigned long)address >= PAGE_OFFSET && (unsigned long)address < VMALLOC_END;
}

/* copy_from_kernel_nofault(), but inline: a page takes several of these. */
static __always_inline bool peek(void *dst, const void *src, size_t size)
{
	for (; size >= sizeof(u64); dst += sizeof(u64), src += sizeof(u64), size -= sizeof(u64))
		__get_kernel_nofault(dst, src, u64, fault);
	if (size)
		__get_kernel_nofault(dst, src, u32, fault);
	return true;
fault:
	return false;
}

#define PEEK(dst, src)	peek(&(dst), src, sizeof(dst))

/* Whether @at is a place in the bio that starts at @whole. */
static bool within(struct bvec_iter at, struct bvec_iter whole)
{
	return at.bi_size <= whole.bi_size && at.bi_idx >= whole.bi_idx &&
	       at.bi_sector - whole.bi_sector == (whole.bi_size - at.bi_size) >> SECTOR_SHIFT;
}

/**
 * struct place - where dm-crypt stands in its bio
 * @vector: the bio's entries
 * @whole: an iterator at the bio's start
 * @at: one at this request's sector
 */
struct place {
	const struct bio_vec *vector;
	struct bvec_iter whole, at;
};

static bool find_place(const struct skcipher_request *req, struct place *place)
{
	const void *data = req->base.data, *context;
	const struct bio *const *bio_in, *bio;

	if (!in_kernel(req) || !near(req, data) || !PEEK(context, data) || !near(context, req))
		return false;

	bio_in = context + sizeof(struct completion);
	if (!PEEK(bio, bio_in) || !near(data, bio) || !PEEK(place->whole, &bio->bi_iter))
		return false;

	/* In older kernels a second bio's address comes between. */
	for (int skip = 1; skip <= 2; skip++)
		if (PEEK(place->at, bio_in + skip) && within(place->at, place->whole))
			return PEEK(place->vector, &bio->bi_io_vec);
	return false;
}

/* Where @offset bytes into @page is, relative to @sg.  No struct page is read. */
static unsigned long distance_from(struct scatterlist *sg, const struct page *page,
				   unsigned int offset)
{
	unsigned long pages = ((long)page - (long)sg_page(sg)) / (long)sizeof(*page);

	return pages * PAGE_SIZE + offset - sg->offset;
}

/*
 * A prefetch that misses the TLB stalls the CPU for a walk of the page tables,
 * which in a virtual machine adds a sixth to a cold page's time.  But several
 * walks can run at once.  So start those of the entries after @entry together,
 * as far as the @left bytes that the bio has there.
 */
static bool touch_entries(struct scatterlist *sg, const struct bio_vec *entry, unsigned int left)
{
	struct bio_vec next;

	for (int i = 1; i <= TOUCHED && left; i++) {
		if (!PEEK(next, entry + i))
			return false;
		prefetch(sg_virt(sg) + distance_from(sg, next.bv_page, next.bv_offset));
		left -= min(left, next.bv_len);
	}
	return true;
}

/* Get what is left of @entry from the iterator @at on. */
static bool peek_rest(struct bio_vec *rest, const struct bio_vec *entry, struct bvec_iter at)
{
	struct bio_vec copy;

	if (!in_kernel(entry) || !PEEK(copy, entry))
		return false;
	at.bi_idx = 0;	/* the copy is a vector of one */
	*rest = mp_bvec_iter_bvec(&copy, at);
	return true;
}

/* Set @distance to the next page's, or leave it if this page is the last. */
static bool find_next_page(const struct skcipher_request *req, unsigned long *distance)
{
	unsigned int in_page = PAGE_SIZE - offset_in_page(req->src->offset);
	const struct bio_vec *entry;
	struct bio_vec rest, next;
	struct place place;

	if (!find_place(req, &place) || place.at.bi_size < req->cryptlen)
		return false;
	if (place.at.bi_size <= in_page)
		return true;

	entry = place.vector + place.at.bi_idx;
	if (!peek_rest(&rest, entry, place.at) || rest.bv_len < req->cryptlen ||
	    distance_from(req->src, rest.bv_page, rest.bv_offset))
		return false;

	/* The bio goes on, in this entry or else in the next. */
	if (rest.bv_len > in_page) {
		*distance = in_page;
	} else {
		if ((place.at.bi_idx - place.whole.bi_idx) % TOUCHED == 0 &&
		    !touch_entries(req->src, entry, place.at.bi_size - rest.bv_len))
			return false;
		if (!PEEK(next, entry + 1))
			return false;
		*distance = distance_from(req->src, next.bv_page, next.bv_offset);
	}
	__this_cpu_inc(lookahead_found);
	return true;
}

/* How far from @req's source its prefetches should go.  Preemption must be off. */
unsigned long xts_distance_in_bio(const struct skcipher_request *req)
{
	unsigned long distance = XTS_NEAR_AHEAD;

	if (!READ_ONCE(xts_lookahead_on))
		return distance;

	pagefault_disable();
	if (!find_next_page(req, &distance))
		__this_cpu_inc(lookahead_missed);
	pagefault_enable();
	return distance;
}
