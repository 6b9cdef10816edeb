// SPDX-License-Identifier: GPL-2.0-only
/* The shipped code, called as the driver calls it. */
#include "contender.h"
#include "next_sector.h"

/* Contenders take turns, so each has its own key and slot. */
struct state {
	struct xts_aesni_key key;
	struct xts_aesni_chain slot;
};

static __always_inline void request(xts_aesni_crypt_fn *crypt, struct state *state, const u8 *src,
				    u8 *dst, unsigned int len, const u8 *iv)
{
	if (len == XTS_SECTOR_SIZE) {
		xts_crypt_sector(crypt, &state->key, src, dst, iv, &state->slot);
	} else if (len <= PAGE_SIZE) {
		crypt(&state->key, src, dst, len, iv, NULL);
	} else {
		struct xts_aesni_chain chain = {};

		for (unsigned int at = 0; at < len; at += PAGE_SIZE)
			crypt(&state->key, src + at, dst + at, PAGE_SIZE, at ? NULL : iv, &chain);
		memzero_explicit(&chain, sizeof(chain));
	}
}

#define DEFINE(path, expand)									\
static struct state state_##path;								\
												\
static void setkey_##path(const u8 *key, unsigned int len, bool decrypt)			\
{												\
	memzero_explicit(&state_##path.slot, sizeof(state_##path.slot));			\
	expand(&state_##path.key, key, len);							\
}												\
												\
static void crypt_##path(const u8 *src, u8 *dst, unsigned int len, u8 *iv, bool decrypt)	\
{												\
	if (decrypt)										\
		request(xts_aesni_decrypt_##path, &state_##path, src, dst, len, iv);		\
	else											\
		request(xts_aesni_encrypt_##path, &state_##path, src, dst, len, iv);		\
}

DEFINE(sse, xts_aesni_expand_key)
DEFINE(avx, xts_aesni_expand_key)
DEFINE(vaes256, xts_aesni_expand_key)
DEFINE(vaes512, xts_aesni_expand_key)
DEFINE(soft, xts_aesni_expand_key_soft)

const struct contender ours[] = {
	{ "xts_aesni fallback", SSE, setkey_soft, crypt_soft },
	{ "xts_aesni sse", SSE, setkey_sse, crypt_sse },
	{ "xts_aesni avx", AVX, setkey_avx, crypt_avx },
	{ "xts_aesni vaes256", VAES256, setkey_vaes256, crypt_vaes256 },
	{ "xts_aesni vaes512", VAES512, setkey_vaes512, crypt_vaes512 },
	{}
};
