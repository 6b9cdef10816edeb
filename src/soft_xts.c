// SPDX-License-Identifier: GPL-2.0-only
/*
 * The fallback: the assembly's functions again, on top of the software AES.
 *
 * Each does its work in a frame of its own, which soft_aes_wipe() then clears.
 */
#include <linux/string.h>
#include <linux/types.h>

#include "soft_aes.h"
#include "xts_aesni.h"

static void expand(u8 *schedule, const u8 *raw, unsigned int len, unsigned int last)
{
	u8 word[SOFT_AES_BYTES] = {};
	u8 rcon = 1;

	memcpy(schedule, raw, len);
	for (unsigned int at = len; at < last + 16; at += 4) {
		unsigned int rotate = at % len == 0;

		for (int i = 0; i < 4; i++)
			word[i] = schedule[at - 4 + (i + rotate) % 4];
		if (rotate || (len == 32 && at % len == 16))
			soft_aes_sub_bytes(word);
		if (rotate) {
			word[0] ^= rcon;
			rcon = rcon == 0x80 ? 0x1b : rcon * 2;
		}
		for (int i = 0; i < 4; i++)
			schedule[at + i] = schedule[at + i - len] ^ word[i];
	}
}

static noinline void expand_key(struct xts_aesni_key *key, const u8 *raw, unsigned int len)
{
	unsigned int half = len / 2, last = 16 * (half / 4 + 6);
	u8 block[SOFT_AES_BYTES] = {};

	memset(key, 0, sizeof(*key));
	key->last = last;
	expand(key->enc, raw, half, last);
	expand(key->tweak, raw + half, half, last);

	/* The assembly will want these, though the software AES does not. */
	for (unsigned int at = 0; at <= last; at += 16) {
		memcpy(block, key->enc + last - at, 16);
		if (at != 0 && at != last)
			soft_aes_unmix_columns(block);
		memcpy(key->dec + at, block, 16);
	}
}

void xts_aesni_expand_key_soft(struct xts_aesni_key *key, const u8 *raw, unsigned int len)
{
	expand_key(key, raw, len);
	soft_aes_wipe();
}

static void encrypt_iv(const struct xts_aesni_key *key, const void *iv, void *tweak)
{
	u8 block[SOFT_AES_BYTES] = {};

	memcpy(block, iv, 16);
	soft_aes_encrypt(key->tweak, key->last, block);
	memcpy(tweak, block, 16);
}

static void double_tweak(u64 tweak[2])
{
	u64 carry = -(tweak[1] >> 63);

	tweak[1] = tweak[1] << 1 | tweak[0] >> 63;
	tweak[0] = tweak[0] << 1 ^ (carry & 0x87);
}

/* Do @len bytes of whole blocks, and advance @tweak past them. */
static void crypt_blocks(const struct xts_aesni_key *key, const u8 *src, u8 *dst,
			 unsigned int len, u64 tweak[2], bool decrypt)
{
	u64 data[SOFT_AES_BYTES / 8] = {}, tweaks[SOFT_AES_BYTES / 8];

	for (unsigned int at = 0; at < len; at += SOFT_AES_BYTES) {
		unsigned int bytes = len - at < SOFT_AES_BYTES ? len - at : SOFT_AES_BYTES;

		memcpy(data, src + at, bytes);
		for (unsigned int i = 0; i < bytes / 8; i++) {
			tweaks[i] = tweak[i % 2];
			data[i] ^= tweaks[i];
			if (i % 2)
				double_tweak(tweak);
		}
		if (decrypt)
			soft_aes_decrypt(key->enc, key->last, (u8 *)data);
		else
			soft_aes_encrypt(key->enc, key->last, (u8 *)data);
		for (unsigned int i = 0; i < bytes / 8; i++)
			data[i] ^= tweaks[i];
		memcpy(dst + at, data, bytes);
	}
}

/* Do one whole block and the @partial bytes after it. */
static void steal(const struct xts_aesni_key *key, const u8 *src, u8 *dst,
		  unsigned int partial, u64 tweak[2], bool decrypt)
{
	u64 next[2] = { tweak[0], tweak[1] };
	u8 block[16];

	double_tweak(next);
	crypt_blocks(key, src, block, 16, decrypt ? next : tweak, decrypt);
	for (unsigned int i = 0; i < partial; i++) {
		u8 in = src[16 + i];

		dst[16 + i] = block[i];
		block[i] = in;
	}
	crypt_blocks(key, block, dst, 16, decrypt ? tweak : next, decrypt);
}

static noinline void soft_crypt(const struct xts_aesni_key *key, const u8 *src, u8 *dst,
				unsigned int len, u8 *first, unsigned int flags, bool decrypt)
{
	unsigned int partial = len % 16, whole = partial ? len - partial - 16 : len;
	u64 tweak[2];

	if (flags & XTS_FROM_IV)
		encrypt_iv(key, first, tweak);
	else
		memcpy(tweak, first, 16);

	crypt_blocks(key, src, dst, whole, tweak, decrypt);
	if (partial)
		steal(key, src + whole, dst + whole, partial, tweak, decrypt);

	if (flags & XTS_CONTINUE)
		memcpy(first, tweak, 16);
}

void xts_aesni_encrypt_soft(const struct xts_aesni_key *key, const u8 *src, u8 *dst,
			    unsigned int len, u8 *tweak, unsigned long src_ahead,
			    unsigned long dst_ahead, unsigned int flags)
{
	soft_crypt(key, src, dst, len, tweak, flags, false);
	soft_aes_wipe();
}

void xts_aesni_decrypt_soft(const struct xts_aesni_key *key, const u8 *src, u8 *dst,
			    unsigned int len, u8 *tweak, unsigned long src_ahead,
			    unsigned long dst_ahead, unsigned int flags)
{
	soft_crypt(key, src, dst, len, tweak, flags, true);
	soft_aes_wipe();
}
