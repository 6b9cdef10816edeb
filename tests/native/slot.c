// SPDX-License-Identifier: GPL-2.0-only
/* Gives slot.h's inline functions symbols. */
#include <linux/string.h>

/* What another CPU does in the middle of a wipe */
static void (*meanwhile)(void);

#undef memzero_explicit
#define memzero_explicit(bytes, size)	(explicit_bzero(bytes, size), meanwhile())

/* Take no unlikely branch, like a CPU that has yet to find its prediction wrong. */
static bool mispredict;

#undef unlikely
#define unlikely(x)	((x) && !mispredict)

#include "slot.h"

u8 *slot_tweak(struct xts_slot *slot, xts_aesni_tweaks_fn *make, const struct xts_aesni_key *key,
	       const u8 *iv)
{
	u8 *tweak;

	return xts_slot_tweak(slot, make, key, iv, &tweak) ? tweak : NULL;
}

u8 *slot_tweak_mispredicted(struct xts_slot *slot, const struct xts_aesni_key *key, const u8 *iv)
{
	u8 *tweak;

	mispredict = true;
	tweak = slot_tweak(slot, NULL, key, iv);
	mispredict = false;
	return tweak;
}

void slot_wipe(struct xts_slot *slot, const struct xts_aesni_key *key, void (*other)(void))
{
	meanwhile = other;
	xts_slot_wipe(slot, key);
}
