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
 * @tweaks: what xts_aesni_tweaks_fn made of @iv and @shift
 * @iv: the IV of @tweaks[0]
 * @owner: their key, NULL, or XTS_SLOT_WIPING
 * @shift: sectors' IVs are 1 << @shift apart
 * @last: the low bits of this CPU's last IV, under any key
 *
 * Its own CPU uses a slot, inside an FPU section.  Any CPU may wipe it for a key
 * that has no request running.  Both get it by cmpxchg on @owner, so tweaks are
 * never wiped under another key's request.
 */
struct xts_slot {
	u8 tweaks[XTS_TWEAKS][16];
	u64 iv[2];
	const void *owner;
	u32 shift;
	u32 last;
} __aligned(64);

#define XTS_SLOT_WIPING		((const void *)1)

static __always_inline bool xts_slot_take(struct xts_slot *slot, const struct xts_aesni_key *key)
{
	const void *owner = READ_ONCE(slot->owner);

	return owner == key ||
	       (owner != XTS_SLOT_WIPING && cmpxchg(&slot->owner, owner, key) == owner);
}

/* Return @iv's tweak, or NULL if it is better made alone. */
static __always_inline u8 *xts_slot_tweak(struct xts_slot *slot, xts_aesni_tweaks_fn *make,
					  const struct xts_aesni_key *key, const u8 *iv)
{
	/* x86 loads at any alignment, and is little-endian like a plain64 IV. */
	u64 low = ((const u64 *)iv)[0], high = ((const u64 *)iv)[1];
	u32 step = low - slot->last;

	slot->last = low;
	if (likely(READ_ONCE(slot->owner) == key)) {
		/* Rotating makes any difference below the step a large number. */
		u64 n = ror64(low ^ slot->iv[0], slot->shift);

		if (likely(n < XTS_TWEAKS && high == slot->iv[1]))
			return slot->tweaks[array_index_nospec(n, XTS_TWEAKS)];
	}

	/* dm-crypt steps by 1, or by the number of 512-byte sectors in a larger one. */
	if (step > 1 << XTS_MAX_SHIFT || !is_power_of_2(step) || !xts_slot_take(slot, key))
		return NULL;
	slot->iv[0] = low;
	slot->iv[1] = high;
	slot->shift = __ffs(step);
	make(key, iv, slot->tweaks, slot->shift);
	return slot->tweaks[0];
}

/* Leave nothing of @key's.  A key that has just taken the slot overwrites it all. */
static inline void xts_slot_wipe(struct xts_slot *slot, const struct xts_aesni_key *key)
{
	if (READ_ONCE(slot->owner) != key || cmpxchg(&slot->owner, key, XTS_SLOT_WIPING) != key)
		return;
	memzero_explicit(slot->tweaks, sizeof(slot->tweaks));
	memzero_explicit(slot->iv, sizeof(slot->iv));
	/* The zeros must land before the next owner's tweaks; pairs with xts_slot_take(). */
	smp_store_release(&slot->owner, NULL);
}

#endif /* XTS_AESNI_SLOT_H */
