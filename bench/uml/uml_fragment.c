// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fragment a throwaway User-Mode Linux guest's memory, as the worst of uptimes
 * would: only single pages are left free, in random order.  The rest, about
 * half, stays taken for good.
 *
 * Reclaim and compaction are stopped too.  They would search in vain at every
 * request for a large folio, and evict the files that are being timed.
 */

#include <linux/mm.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/vmalloc.h>

static unsigned long allowed_mask;
module_param(allowed_mask, ulong, 0);
MODULE_PARM_DESC(allowed_mask, "Address of gfp_allowed_mask");

/* Each order and kind has a cache of its own in the allocator, so the kinds take turns. */
static struct page *take(unsigned int order)
{
	static unsigned int turn;
	gfp_t kind = turn++ % 2 ? __GFP_MOVABLE : 0;

	return alloc_pages(GFP_KERNEL | __GFP_NOWARN | kind, order) ?:
	       alloc_pages(GFP_KERNEL | __GFP_NOWARN | (kind ^ __GFP_MOVABLE), order);
}

static int take_blocks(const char *unused, const struct kernel_param *param)
{
	for (int order = 1; order <= PAGE_ALLOC_COSTLY_ORDER; order++)
		while (take(order))
			;
	return 0;
}
module_param_call(take_blocks, take_blocks, NULL, NULL, 0200);
MODULE_PARM_DESC(take_blocks, "Write to take the larger blocks that have come free since loading");

static int __init fragment_init(void)
{
	struct page **spare, *page;
	unsigned int count = 0;

	if (!allowed_mask)
		return -EINVAL;
	spare = vmalloc_array(totalram_pages(), sizeof(*spare));
	if (!spare)
		return -ENOMEM;
	*(gfp_t *)allowed_mask &= ~__GFP_RECLAIM;

	/* No page can join its buddy while the odd ones are taken. */
	while ((page = take(0))) {
		if (page_to_pfn(page) % 2 == 0)
			spare[count++] = page;
	}
	while (count) {
		unsigned int any = get_random_u32_below(count);

		__free_page(spare[any]);
		spare[any] = spare[--count];
	}
	vfree(spare);
	return 0;
}
module_init(fragment_init);

MODULE_DESCRIPTION("Fragments User-Mode Linux's memory");
MODULE_LICENSE("GPL");
