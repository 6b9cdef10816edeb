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

/* Do @text from a tweak that another sector predicted, and in two calls. */
static void __init crypt_chained(xts_aesni_crypt_fn *crypt, unsigned int len)
{
	struct xts_aesni_chain chain = { .predict = true };
	static u8 other[XTS_SECTOR_SIZE] __initdata;
	unsigned int first = 48;

	memcpy(chain.next_iv, input.iv, sizeof(input.iv));
	crypt(&key, input.plain, other, sizeof(other), input.raw_key, &chain);
	chain.predict = false;
	crypt(&key, text, text, first, NULL, &chain);
	crypt(&key, text + first, text + first, len - first, NULL, &chain);
}

static bool __init step_matches(xts_aesni_crypt_fn *crypt, const u8 *src, unsigned int len,
				bool chained, bool fpu, u64 expected)
{
	if (fpu)
		xts_fpu_begin();
	if (chained)
		crypt_chained(crypt, len);
	else
		crypt(&key, src, text, len, input.iv, NULL);
	if (fpu)
		xts_fpu_end();
	return digest(text, len) == expected;
}

bool __init xts_aesni_answers_match(xts_aesni_expand_fn *expand, xts_aesni_crypt_fn *encrypt,
				    xts_aesni_crypt_fn *decrypt, bool fpu)
{
	for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
		unsigned int len = answers[i].len;
		u64 plain, cipher = answers[i].digest;

		make_input(answers[i].key_len + len);
		plain = digest(input.plain, len);

		if (fpu)
			xts_fpu_begin();
		expand(&key, input.raw_key, answers[i].key_len);
		if (fpu)
			xts_fpu_end();

		if (!step_matches(encrypt, input.plain, len, false, fpu, cipher) ||
		    !step_matches(decrypt, text, len, false, fpu, plain))
			return false;

		/* Sectors come whole.  The odd length stands for the rest. */
		if (len % 16 &&
		    (!step_matches(encrypt, text, len, true, fpu, cipher) ||
		     !step_matches(decrypt, text, len, true, fpu, plain)))
			return false;
	}
	return true;
}
