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
#include "next_sector.h"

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

/* The ways in which the driver calls @crypt, each on @len bytes of @text. */
typedef void route_fn(xts_aesni_crypt_fn *crypt, unsigned int len);

static void __init in_one_call(xts_aesni_crypt_fn *crypt, unsigned int len)
{
	crypt(&key, text, text, len, input.iv, NULL);
}

static void __init in_two_calls(xts_aesni_crypt_fn *crypt, unsigned int len)
{
	struct xts_aesni_chain chain = {};
	unsigned int first = 48;

	crypt(&key, text, text, first, input.iv, &chain);
	crypt(&key, text + first, text + first, len - first, NULL, &chain);
}

static void __init after_the_sector_before(xts_aesni_crypt_fn *crypt, unsigned int len)
{
	struct xts_aesni_chain slot = {};
	u64 iv[2];

	memcpy(iv, input.iv, sizeof(iv));
	iv[0]--;
	xts_crypt_sector(crypt, &key, input.plain, text + len, (u8 *)iv, &slot);
	xts_crypt_sector(crypt, &key, text, text, input.iv, &slot);
}

static u64 __init digest_after(route_fn *route, xts_aesni_crypt_fn *crypt, unsigned int len,
			       bool fpu)
{
	if (fpu)
		xts_fpu_begin();
	route(crypt, len);
	if (fpu)
		xts_fpu_end();
	return digest(text, len);
}

static bool __init expansions_match(unsigned int key_len)
{
	static struct xts_aesni_key fast __initdata;

	xts_fpu_begin();
	xts_aesni_expand_key(&fast, input.raw_key, key_len);
	xts_fpu_end();
	return !memcmp(&fast, &key, sizeof(key));
}

bool __init xts_aesni_answers_match(xts_aesni_crypt_fn *encrypt, xts_aesni_crypt_fn *decrypt,
				    bool fpu)
{
	for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
		const struct answer *a = &answers[i];
		route_fn *route = in_one_call;

		if (a->len == XTS_SECTOR_SIZE)
			route = after_the_sector_before;
		else if (a->len % 16)
			route = in_two_calls;

		make_input(a->key_len + a->len);
		memcpy(text, input.plain, a->len);
		xts_aesni_expand_key_soft(&key, input.raw_key, a->key_len);

		if ((fpu && !expansions_match(a->key_len)) ||
		    digest_after(route, encrypt, a->len, fpu) != a->digest ||
		    digest_after(route, decrypt, a->len, fpu) != digest(input.plain, a->len))
			return false;
	}
	return true;
}
