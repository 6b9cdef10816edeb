// SPDX-License-Identifier: GPL-2.0-only
/*
 * secrets aesni|soft|leaky
 *
 * Run under Valgrind, with the key, the IV and the data marked undefined.  It
 * then reports any branch or address that depends on them.  "leaky" has one.
 */
#include <stdio.h>
#include <stdlib.h>
#include <valgrind/memcheck.h>

#include "xts_aesni.h"

static struct {
	u8 raw_key[64];
	u8 iv[16];
	u8 text[512];
} secret;

static struct xts_aesni_key key;

/* If the marks did not reach the results, Valgrind's silence would mean nothing. */
static void require_undefined(const u8 *block)
{
	u8 undefined[16] = {};

	if (VALGRIND_GET_VBITS(block, undefined, 16) != 1 || memchr(undefined, 0, 16)) {
		fputs("secrets: Valgrind is not tracking the secrets\n", stderr);
		exit(2);
	}
}

static void crypt_twice(xts_aesni_crypt_fn *crypt, unsigned int len)
{
	u8 out[sizeof(secret.text)] = {}, tweak[16];

	memcpy(tweak, secret.iv, sizeof(tweak));
	crypt(&key, secret.text, out, len, tweak, 0, 0, XTS_FROM_IV | XTS_CONTINUE);
	crypt(&key, out, out, len, tweak, 0, 0, 0);
	require_undefined(out + len - 16);
}

static void crypt_both_ways(unsigned int len)
{
	crypt_twice(xts_aesni_encrypt_soft, len);
	crypt_twice(xts_aesni_decrypt_soft, len);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	VALGRIND_MAKE_MEM_UNDEFINED(&secret, sizeof(secret));
	if (!strcmp(argv[1], "leaky"))
		return key.enc[secret.raw_key[0] % 16];

	for (unsigned int key_len = 32; key_len <= 64; key_len += 16) {
		memset(&key, 0, sizeof(key));
		if (!strcmp(argv[1], "aesni")) {
			xts_aesni_expand_key(&key, secret.raw_key, key_len);
		} else {
			xts_aesni_expand_key_soft(&key, secret.raw_key, key_len);
			for (unsigned int len = 16; len <= 160; len++)
				crypt_both_ways(len);
			crypt_both_ways(sizeof(secret.text));
		}
		require_undefined(key.enc + key.last);
		require_undefined(key.dec + 16);
		require_undefined(key.tweak + key.last);
	}
	return 0;
}
