// SPDX-License-Identifier: GPL-2.0-only
/*
 * The check that each path passes, on this CPU, before anything is registered.
 * The kernel's own comes too late to fail modprobe, has no stealing and no
 * AES-192, and is often configured out.
 *
 * Inputs come from a generator and answers are digests, which keeps the module
 * small.  scripts/gen-answers does the same with OpenSSL.
 */
#include <linux/init.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "compat.h"
#include "known_answers.h"
#include "slot.h"

struct answer {
	unsigned int key_len;
	unsigned int len;
	u64 digest;
};

static const struct answer answers[] __initconst = {
#include "answers.inc"
};

static struct {
	u8 raw_key[64];
	u8 iv[16];
	u8 plain[4096];
} input __initdata;

static struct xts_aesni_key key __initdata;
static u8 text[sizeof(input.plain)] __initdata;

static void __init make_input(u32 seed)
{
	u8 *bytes = (u8 *)&input;

	for (size_t i = 0; i < sizeof(input); i++) {
		seed = seed * 1664525 + 1013904223;
		bytes[i] = seed >> 24;
	}
}

/* FNV-1a */
static u64 __init digest(const u8 *bytes, unsigned int len)
{
	u64 hash = 0xcbf29ce484222325;

	while (len--)
		hash = (hash ^ *bytes++) * 0x100000001b3;
	return hash;
}

/* A prefetch must change nothing wherever it points, even where nothing can be. */
#define NOWHERE		(1UL << 63)

static void __init in_two_calls(xts_aesni_crypt_fn *crypt, unsigned int len, unsigned int flags)
{
	/* One cut comes after batches, the other before any. */
	unsigned int first = len % 16 ? 48 : 1536;
	u8 tweak[16];

	memcpy(tweak, input.iv, sizeof(tweak));
	crypt(&key, text, text, first, tweak, 0, 0, flags | XTS_FROM_IV);
	crypt(&key, text + first, text + first, len - first, tweak, NOWHERE, NOWHERE, flags);
}

/* Run @crypt on @len bytes of @text, in one of the ways that the driver does. */
static u64 __init digest_after(xts_aesni_crypt_fn *crypt, unsigned int len, unsigned int tuning,
			       bool fpu)
{
	if (fpu)
		xts_fpu_begin();
	if (len == 512)
		crypt(&key, text, text, len, input.iv, (unsigned long)input.plain,
		      (unsigned long)text, XTS_FROM_IV | tuning);
	else
		in_two_calls(crypt, len, XTS_CONTINUE | tuning);
	if (fpu)
		xts_fpu_end();
	return digest(text, len);
}

/* Whether a slot gives each sector of a run the tweak that its IV does. */
static bool __init slot_matches(const struct xts_aesni_code *code, unsigned int shift)
{
	static struct xts_slot slot __initdata;
	u8 from_slot[16], from_iv[16], *tweak;
	bool match = true;
	u64 iv[2];

	memcpy(iv, input.iv, sizeof(iv));
	iv[0] = round_down(iv[0], XTS_TWEAKS << shift);
	slot = (struct xts_slot){ .last[0] = iv[0] - (1 << shift) };

	xts_fpu_begin();
	for (int n = 0; n < XTS_TWEAKS && match; n++, iv[0] += 1 << shift) {
		match = xts_slot_tweak(&slot, code->tweaks, &key, (u8 *)iv, &tweak);
		if (match)
			code->encrypt(&key, input.plain, from_slot, 16, tweak, 0, 0, 0);
		code->encrypt(&key, input.plain, from_iv, 16, (u8 *)iv, 0, 0, XTS_FROM_IV);
		match = match && !memcmp(from_slot, from_iv, 16);
	}
	xts_fpu_end();
	return match;
}

static bool __init expansions_match(unsigned int key_len)
{
	static struct xts_aesni_key fast __initdata;

	xts_fpu_begin();
	xts_aesni_expand_key(&fast, input.raw_key, key_len);
	xts_fpu_end();
	return !memcmp(&fast, &key, sizeof(key));
}

bool __init xts_aesni_answers_match(const struct xts_aesni_code *code, unsigned int tuning)
{
	bool fpu = code->tweaks;

	for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
		const struct answer *a = &answers[i];

		make_input(a->key_len + a->len);
		memcpy(text, input.plain, a->len);
		xts_aesni_expand_key_soft(&key, input.raw_key, a->key_len);

		if (digest_after(code->encrypt, a->len, tuning, fpu) != a->digest ||
		    digest_after(code->decrypt, a->len, tuning, fpu) != digest(input.plain, a->len))
			return false;
		if (fpu && (!expansions_match(a->key_len) ||
			    !slot_matches(code, i % (XTS_MAX_SHIFT + 1))))
			return false;
	}
	return true;
}
