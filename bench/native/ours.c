// SPDX-License-Identifier: GPL-2.0-only
/* The shipped code, called as the driver calls it. */
#include "contender.h"
#include "hint.h"
#include "slot.h"

/* Contenders take turns, so each has its own key and slot. */
struct state {
	struct xts_aesni_key key;
	struct xts_slot slot;
	unsigned int tuning;
};

static __always_inline void request(xts_aesni_crypt_fn *crypt, xts_aesni_tweaks_fn *make_tweaks,
				    struct state *state, const u8 *src, u8 *dst, unsigned int len,
				    u8 *iv)
{
	unsigned int flags = XTS_FROM_IV;
	u8 chained[16], *tweak = iv;
	struct xts_hint ahead;

	if (len <= PAGE_SIZE) {
		ahead = xts_alone(xts_hint_at(src, dst));
		if (make_tweaks && xts_slot_tweak(&state->slot, make_tweaks, &state->key, iv, &tweak))
			flags = 0;
		crypt(&state->key, src, dst, len, tweak, ahead.src, ahead.dst, flags | state->tuning);
		return;
	}
	memcpy(chained, iv, sizeof(chained));
	for (unsigned int at = 0; at < len; at += PAGE_SIZE) {
		unsigned int next = at + (at + PAGE_SIZE < len ? PAGE_SIZE : XTS_NEAR_AHEAD);

		ahead = xts_hint_at(src + next, dst + next);
		crypt(&state->key, src + at, dst + at, PAGE_SIZE, chained, ahead.src, ahead.dst,
		      XTS_CONTINUE | (at ? 0 : XTS_FROM_IV) | state->tuning);
	}
	memzero_explicit(chained, sizeof(chained));
}

#define DEFINE(path, expand, tweaks)								\
static struct state state_##path;								\
												\
static void setkey_##path(const u8 *key, unsigned int len, bool decrypt)			\
{												\
	memzero_explicit(&state_##path.slot, sizeof(state_##path.slot));			\
	expand(&state_##path.key, key, len);							\
	state_##path.tuning = __builtin_cpu_is("intel") ? XTS_VECTOR_TWEAKS : 0;		\
}												\
												\
static void crypt_##path(const u8 *src, u8 *dst, unsigned int len, u8 *iv, bool decrypt)	\
{												\
	if (decrypt)										\
		request(xts_aesni_decrypt_##path, tweaks, &state_##path, src, dst, len, iv);	\
	else											\
		request(xts_aesni_encrypt_##path, tweaks, &state_##path, src, dst, len, iv);	\
}

#define DEFINE_PATH(path, ...)	DEFINE(path, xts_aesni_expand_key, xts_aesni_tweaks_##path)

XTS_AESNI_PATHS(DEFINE_PATH)
DEFINE(soft, xts_aesni_expand_key_soft, NULL)

const struct contender ours[] = {
	{ "xts_aesni fallback", SSE, setkey_soft, crypt_soft },
	{ "xts_aesni sse", SSE, setkey_sse, crypt_sse },
	{ "xts_aesni avx", AVX, setkey_avx, crypt_avx },
	{ "xts_aesni vaes256", VAES256, setkey_vaes256, crypt_vaes256 },
	{ "xts_aesni vaes512", VAES512, setkey_vaes512, crypt_vaes512 },
	{}
};
