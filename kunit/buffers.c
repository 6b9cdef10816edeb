// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run a vector through scatterlists of given shapes, and check all that the
 * request may and may not change.  KASAN cannot see the assembly's accesses, so
 * poison surrounds each entry and an unmapped page lies at each end.
 */
#include <asm/set_memory.h>
#include <linux/mm.h>

#include "harness.h"

#define MAX_ENTRIES	128
#define DEFAULT_GAP	5
#define MARGIN		128

const struct xts_shape xts_flat = { .offset = PAGE_SIZE };
const struct xts_shape xts_in_place, xts_aliased;

struct buffer {
	u8 *arena;
	/* The stretch of the arena that the entries and their margins take */
	unsigned int start, end;
	unsigned int nents;
	struct {
		unsigned int offset, len;
	} entries[MAX_ENTRIES];
	/* With room for a link after each entry */
	struct scatterlist sg[2 * MAX_ENTRIES];
};

static struct buffer source, destination;

/* What an arena should hold */
static u8 image[XTS_ARENA_SIZE] __aligned(sizeof(u64));

static void divide(struct kunit *test, struct buffer *buf, const struct xts_shape *shape,
		   unsigned int len)
{
	unsigned int gap = shape->gap ?: DEFAULT_GAP;
	unsigned int n, span = 0, base;

	for (n = 0; len || n < shape->ncuts; n++) {
		unsigned int size = n < shape->ncuts ? shape->cuts[n] : shape->rest ?: len;

		KUNIT_ASSERT_LT(test, n, MAX_ENTRIES);
		size = min(size, len);
		buf->entries[n].offset = span;
		buf->entries[n].len = size;
		span += size + gap;
		len -= size;
	}
	buf->nents = n;
	span += shape->slack - gap;
	KUNIT_ASSERT_LE(test, shape->offset + span, XTS_ARENA_SIZE);

	base = shape->at_end ? XTS_ARENA_SIZE - shape->offset - span : shape->offset;
	for (n = 0; n < buf->nents; n++) {
		if (shape->reversed)
			buf->entries[n].offset = span - buf->entries[n].offset - buf->entries[n].len;
		buf->entries[n].offset += base;
	}
	buf->start = round_down(base - min(base, MARGIN), sizeof(u64));
	buf->end = min(round_up(base + span + MARGIN, sizeof(u64)), XTS_ARENA_SIZE);
}

/* Describe the entries of @buf in the table @sg. */
static void map(struct scatterlist *sg, const struct buffer *buf, const struct xts_shape *shape)
{
	unsigned int step = shape->chained ? 2 : 1;

	sg_init_table(sg, (buf->nents - 1) * step + 1);
	for (unsigned int n = 0; n < buf->nents; n++, sg += step) {
		bool last = n == buf->nents - 1;
		unsigned int len = buf->entries[n].len + (last ? shape->slack : 0);
		unsigned int offset = buf->entries[n].offset;

		if (shape->far)
			sg_set_page(sg, virt_to_page(buf->arena), len, offset);
		else
			sg_set_buf(sg, buf->arena + offset, len);
		if (shape->chained && !last)
			sg_chain(sg, 2, sg + 2);
	}
}

/* Lay @data out in @arena as @buf says, amid poison.  With no data, all is poison. */
static void scatter(u8 *arena, const struct buffer *buf, const u8 *data)
{
	memset(arena + buf->start, XTS_POISON, buf->end - buf->start);
	for (unsigned int n = 0; data && n < buf->nents; n++) {
		memcpy(arena + buf->entries[n].offset, data, buf->entries[n].len);
		data += buf->entries[n].len;
	}
}

/* Not by memcmp(), whose every load KASAN checks. */
static bool holds(const struct buffer *buf, const u8 *data)
{
	scatter(image, buf, data);
	for (unsigned int at = buf->start; at < buf->end; at += sizeof(u64)) {
		if (*(u64 *)(buf->arena + at) != *(u64 *)(image + at))
			return false;
	}
	return true;
}

static void describe(struct kunit *test, const char *role, const struct buffer *buf)
{
	kunit_err(test, "%s: %u entries, the first of %u bytes at offset %u\n", role, buf->nents,
		  buf->entries[0].len, buf->entries[0].offset);
}

/* Run @vec on @tfm, which has its key already.  Any fault ends the case. */
void xts_check(struct kunit *test, struct crypto_sync_skcipher *tfm, const struct xts_vector *vec,
	       enum xts_dir dir, const struct xts_shape *src, const struct xts_shape *dst)
{
	struct buffer *out = dst == &xts_in_place || dst == &xts_aliased ? &source : &destination;
	const char *fault = NULL;
	u8 iv[AES_BLOCK_SIZE];
	int err;

	divide(test, &source, src, vec->len);
	map(source.sg, &source, src);
	scatter(source.arena, &source, xts_input(vec, dir));
	if (out == &destination) {
		divide(test, out, dst, vec->len);
		map(out->sg, out, dst);
		scatter(out->arena, out, NULL);
	} else if (dst == &xts_aliased) {
		map(destination.sg, &source, src);
	}

	memcpy(iv, vec->iv, sizeof(iv));
	err = xts_path_request(test, tfm, dir, source.sg,
			       dst == &xts_in_place ? source.sg : destination.sg, vec->len, iv);
	if (err)
		fault = "the request failed";
	else if (!holds(out, xts_output(vec, dir)))
		fault = "wrong bytes in or around the destination";
	else if (out != &source && !holds(&source, xts_input(vec, dir)))
		fault = "the source changed";
	else if (memcmp(iv, vec->iv, sizeof(iv)))
		fault = "req->iv changed";
	if (!fault)
		return;

	describe(test, out == &source ? "in place" : "source", &source);
	if (out != &source)
		describe(test, "destination", out);
	KUNIT_FAIL_AND_ABORT(test, "%s: %s %u bytes, %u-bit key, IV %16phN, status %d", fault,
			     dir == XTS_ENCRYPT ? "encrypting" : "decrypting", vec->len,
			     8 * vec->keylen, vec->iv, err);
}

/* The same in both directions, on the case's own transform. */
void xts_check_both(struct kunit *test, struct xts_vector vec, const struct xts_shape *src,
		    const struct xts_shape *dst)
{
	xts_for_each_dir(dir)
		xts_check(test, xts_tfm(test), &vec, dir, src, dst);
}

/*
 * The same for every length from @first to @last.  Unless @every_key is set, the
 * key sizes take turns, so each still meets every count of blocks and every tail.
 */
void xts_sweep(struct kunit *test, unsigned int first, unsigned int last, bool every_key,
	       const struct xts_shape *src, const struct xts_shape *dst)
{
	unsigned int turn = 0;

	xts_for_each_keylen(keylen) {
		xts_setkey(test, xts_tfm(test), xts_key(0), keylen);
		for (unsigned int len = first; len <= last; len++) {
			if (every_key || len % 3 == turn)
				xts_check_both(test, xts_vector(test, keylen, len), src, dst);
		}
		turn++;
	}
}

/* XTS_ARENA_SIZE bytes between unmapped pages.  xts_check() overwrites them. */
u8 *xts_arena(void)
{
	return source.arena;
}

static void flush_tlb(void *page)
{
	asm volatile("invlpg (%0)" :: "r" (page) : "memory");
}

/*
 * A scatterlist leads to the direct map, so vmalloc's guard pages are no use,
 * and set_memory_np() is not exported.  Changing a page's cache mode gives it a
 * page table entry of its own, which can then be edited.
 */
static int set_present(u8 *page, bool present)
{
	unsigned long address = (unsigned long)page;
	unsigned int level;
	pte_t *pte;

	if (!present && set_memory_uc(address, 1))
		return -ENOMEM;
	pte = lookup_address(address, &level);
	if (WARN_ON(level != PG_LEVEL_4K))
		return -EINVAL;
	set_pte(pte, present ? pte_set_flags(*pte, _PAGE_PRESENT) :
			       pte_clear_flags(*pte, _PAGE_PRESENT));
	on_each_cpu(flush_tlb, page, true);
	return present ? set_memory_wb(address, 1) : 0;
}

/* Both arenas are in one block, with a guard page before, between and after. */
#define STRIDE		(PAGE_SIZE + XTS_ARENA_SIZE)
#define GUARDS		3
#define TOTAL_SIZE	(2 * STRIDE + PAGE_SIZE)

static void free_block(u8 *block, unsigned int guards)
{
	while (guards--)
		set_present(block + guards * STRIDE, true);
	free_pages_exact(block, TOTAL_SIZE);
}

int xts_buffers_init(void)
{
	u8 *block = alloc_pages_exact(TOTAL_SIZE, GFP_KERNEL);

	if (!block)
		return -ENOMEM;
	for (unsigned int n = 0; n < GUARDS; n++) {
		int err = set_present(block + n * STRIDE, false);

		if (err) {
			free_block(block, n);
			return err;
		}
	}
	source.arena = block + PAGE_SIZE;
	destination.arena = source.arena + STRIDE;
	return 0;
}

void xts_buffers_exit(void)
{
	free_block(source.arena - PAGE_SIZE, GUARDS);
}
