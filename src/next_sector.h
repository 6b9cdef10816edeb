/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Having the next sector's tweak ready.
 *
 * No data can move until the IV is encrypted, and for a 512-byte sector that
 * wait is a quarter of the request.  But dm-crypt sends a bio's sectors in
 * order from one CPU, so each request encrypts IV + 1 in its own shadow and
 * leaves the result in a slot.  A slot belongs to one key and one CPU.  It holds
 * a plain tweak, which suits both directions, and is empty when zeroed.
 */
#ifndef XTS_AESNI_NEXT_SECTOR_H
#define XTS_AESNI_NEXT_SECTOR_H

#include <linux/string.h>
#include <linux/types.h>

#include "xts_aesni.h"

#define XTS_SECTOR_SIZE	512

/* Do one sector.  Nothing else may touch @slot until this returns. */
static __always_inline void xts_crypt_sector(xts_aesni_crypt_fn *crypt,
					     const struct xts_aesni_key *key, const u8 *src,
					     u8 *dst, const u8 *iv, struct xts_aesni_chain *slot)
{
	u64 low, high;

	/* x86 is little-endian, like the sector number in a plain64 IV. */
	memcpy(&low, iv, 8);
	memcpy(&high, iv + 8, 8);
	if (slot->predict && slot->next_iv[0] == low && slot->next_iv[1] == high)
		iv = NULL;

	slot->next_iv[0] = low + 1;
	slot->next_iv[1] = high + (low + 1 == 0);
	slot->predict = true;
	crypt(key, src, dst, XTS_SECTOR_SIZE, iv, slot);
}

#endif /* XTS_AESNI_NEXT_SECTOR_H */
