/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Having the next sectors' tweaks ready.
 *
 * No data can move until the IV is encrypted, and for a 512-byte sector that
 * wait is a quarter of the request.  But XTS_TWEAKS IVs take little longer than
 * one, and dm-crypt sends a bio's sectors in order from one CPU.  So each CPU has
 * a slot for that many tweaks, and the key whose sectors are coming in order
 * takes it.  An idle transform holds nothing that a busy one needs.
 */
#ifndef XTS_AESNI_SLOT_H
#define XTS_AESNI_SLOT_H

#include <linux/atomic.h>
#include <linux/bitops.h>
#include <linux/log2.h>
#include <linux/nospec.h>
#include <linux/string.h>
#include <linux/types.h>

#include "xts_aesni.h"

/**
 * struct xts_slot - one CPU's tweaks, which suit both directions; empty if zeroed
 * @tweaks: those of XTS_TWEAKS sectors in a row
 * @owner: their key, NULL, or XTS_SLOT_WIPING
 * @last: this CPU's last IV, under any key
 * @step: how far apart those sectors' IVs are
 * @next: which of @tweaks is for the sector after @last, or XTS_TWEAKS for none
 *
 * Its own CPU uses a slot, inside an FPU section.  Any CPU may wipe it for a key
 * that has no request running.  Both get it by cmpxchg on @owner, so tweaks are
 * never wiped under another key's request.
 */
struct xts_slot {
	u8 tweaks[XTS_TWEAKS][16];
	const void *owner;
	u64 last[2];
	u64 step;
	u32 next;
} __aligned(64);

#define XTS_SLOT_WIPING		((const void *)1)

static __always_inline bool xts_slot_take(struct xts_slot *slot, const struct xts_aesni_key *key)
{
	const void *owner = READ_ONCE(slot->owner);

	return owner == key ||
	       (owner != XTS_SLOT_WIPING && cmpxchg(&slot->owner, owner, key) == owner);
}

/* Make the tweaks of the sector at @slot->last and its neighbours.  Return which is its own. */
static __always_inline unsigned int xts_slot_fill(struct xts_slot *slot, xts_aesni_tweaks_fn *make,
						  const struct xts_aesni_key *key, u64 step)
{
	unsigned int shift = __ffs(step), n = (slot->last[0] >> shift) % XTS_TWEAKS;
	u64 first[2] = { slot->last[0] - n * step, slot->last[1] };

	make(key, (u8 *)first, slot->tweaks, shift);
	slot->step = step;
	return n;
}

/*
 * Point @tweak at @iv's tweak, unless that is better made alone.
 *
 * Only the very next sector is a hit.  Its tweak's address then owes nothing to
 * the IV, so the CPU can start on the sector while it is still comparing that.
 */
static __always_inline bool xts_slot_tweak(struct xts_slot *slot, xts_aesni_tweaks_fn *make,
					   const struct xts_aesni_key *key, const u8 *iv, u8 **tweak)
{
	/* x86 loads at any alignment, and is little-endian like a plain64 IV. */
	u64 low = ((const u64 *)iv)[0], high = ((const u64 *)iv)[1], step = low - slot->last[0];
	unsigned int n = slot->next;

	slot->last[0] = low;
	if (unlikely(step != slot->step || high != slot->last[1] || n >= XTS_TWEAKS ||
		     READ_ONCE(slot->owner) != key)) {
		slot->last[1] = high;
		slot->next = XTS_TWEAKS;
		/* dm-crypt steps by 1, or by the number of 512-byte sectors in a larger one. */
		if (step > 1 << XTS_MAX_SHIFT || !is_power_of_2(step) || !xts_slot_take(slot, key))
			return false;
		n = xts_slot_fill(slot, make, key, step);
	}
	slot->next = n + 1;
	*tweak = slot->tweaks[array_index_nospec(n, XTS_TWEAKS)];
	return true;
}

/* Leave nothing of @key's.  A key that has just taken the slot overwrites it all. */
static inline void xts_slot_wipe(struct xts_slot *slot, const struct xts_aesni_key *key)
{
	if (READ_ONCE(slot->owner) != key || cmpxchg(&slot->owner, key, XTS_SLOT_WIPING) != key)
		return;
	memzero_explicit(slot->tweaks, sizeof(slot->tweaks));
	/* The zeros must land before the next owner's tweaks; pairs with xts_slot_take(). */
	smp_store_release(&slot->owner, NULL);
}

#endif /* XTS_AESNI_SLOT_H */
