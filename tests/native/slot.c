// SPDX-License-Identifier: GPL-2.0-only
/* Gives slot.h's inline functions symbols. */
#include <linux/string.h>

/* What another CPU does in the middle of a wipe */
static void (*meanwhile)(void);

#undef memzero_explicit
#define memzero_explicit(bytes, size)	(explicit_bzero(bytes, size), meanwhile())

/* Have every likely branch taken, as a CPU that predicts them does for a while. */
static bool mispredict;

#undef likely
#define likely(x)	((x) || mispredict)

#include "slot.h"

u8 *slot_tweak(struct xts_slot *slot, xts_aesni_tweaks_fn *make, const struct xts_aesni_key *key,
	       const u8 *iv)
{
	return xts_slot_tweak(slot, make, key, iv);
}

u8 *slot_tweak_mispredicted(struct xts_slot *slot, const struct xts_aesni_key *key, const u8 *iv)
{
	u8 *tweak;

	mispredict = true;
	tweak = xts_slot_tweak(slot, NULL, key, iv);
	mispredict = false;
	return tweak;
}

void slot_wipe(struct xts_slot *slot, const struct xts_aesni_key *key, void (*other)(void))
{
	meanwhile = other;
	xts_slot_wipe(slot, key);
}
