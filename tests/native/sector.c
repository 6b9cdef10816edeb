// SPDX-License-Identifier: GPL-2.0-only
/* Gives next_sector.h's inline function a symbol. */
#include "next_sector.h"

void crypt_sector(xts_aesni_crypt_fn *crypt, const struct xts_aesni_key *key, const u8 *src,
		  u8 *dst, const u8 *iv, struct xts_aesni_chain *slot)
{
	xts_crypt_sector(crypt, key, src, dst, iv, slot);
}
