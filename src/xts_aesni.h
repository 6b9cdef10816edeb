/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the driver, the assembly and the software AES agree on: the layout of a
 * key, and the contract of the functions that work on flat buffers.
 */
#ifndef XTS_AESNI_H
#define XTS_AESNI_H

#define XTS_KEY_ENC		0
#define XTS_KEY_DEC		240
#define XTS_KEY_TWEAK		480
#define XTS_KEY_LAST		720

#define XTS_CHAIN_TWEAK		0
#define XTS_CHAIN_NEXT_IV	16
#define XTS_CHAIN_PREDICT	32

#ifndef __ASSEMBLER__

#include <linux/types.h>

/**
 * struct xts_aesni_key - an expanded XTS key
 * @enc: the data key's round keys
 * @dec: the same, for FIPS 197's equivalent inverse cipher
 * @tweak: the tweak key's round keys
 * @last: the offset of the last round key in each: 160, 192 or 224
 */
struct xts_aesni_key {
	u8 enc[240];
	u8 dec[240];
	u8 tweak[240];
	u32 last;
} __aligned(16);

/**
 * struct xts_aesni_chain - what one call leaves for the next
 * @tweak: the tweak of the next call's first block
 * @next_iv: the IV that the next call is expected to have
 * @predict: whether the next call begins the data unit @next_iv, rather than
 *	continuing this one
 */
struct xts_aesni_chain {
	u8 tweak[16];
	u64 next_iv[2];
	bool predict;
};

#define XTS_ASSERT_OFFSET(type, member, offset) \
	_Static_assert(__builtin_offsetof(struct type, member) == (offset), #member)

XTS_ASSERT_OFFSET(xts_aesni_key, enc, XTS_KEY_ENC);
XTS_ASSERT_OFFSET(xts_aesni_key, dec, XTS_KEY_DEC);
XTS_ASSERT_OFFSET(xts_aesni_key, tweak, XTS_KEY_TWEAK);
XTS_ASSERT_OFFSET(xts_aesni_key, last, XTS_KEY_LAST);
XTS_ASSERT_OFFSET(xts_aesni_chain, tweak, XTS_CHAIN_TWEAK);
XTS_ASSERT_OFFSET(xts_aesni_chain, next_iv, XTS_CHAIN_NEXT_IV);
XTS_ASSERT_OFFSET(xts_aesni_chain, predict, XTS_CHAIN_PREDICT);

/*
 * Expand the @len bytes at @raw, which must be 32, 48 or 64, leaving nothing of
 * what @key held before.
 */
typedef void xts_aesni_expand_fn(struct xts_aesni_key *key, const u8 *raw, unsigned int len);

/*
 * Encrypt or decrypt @len bytes, at least 16.  @src and @dst are equal or
 * disjoint, and may have any alignment.  A @len that is no multiple of 16 ends
 * the data unit with ciphertext stealing.
 *
 * The first block's tweak is @iv encrypted or, if @iv is NULL, @chain->tweak.
 *
 * Unless @chain is NULL, @chain->tweak becomes @chain->next_iv encrypted if
 * @chain->predict is set, and otherwise the tweak of the block after this
 * call's last.  After stealing there is no such block, and it means nothing.
 * A call that predicts must have a @len of 512.
 */
typedef void xts_aesni_crypt_fn(const struct xts_aesni_key *key, const u8 *src, u8 *dst,
				unsigned int len, const u8 *iv, struct xts_aesni_chain *chain);

/* These need the FPU. */
xts_aesni_expand_fn xts_aesni_expand_key;
xts_aesni_crypt_fn xts_aesni_encrypt_sse, xts_aesni_decrypt_sse;
xts_aesni_crypt_fn xts_aesni_encrypt_avx, xts_aesni_decrypt_avx;
xts_aesni_crypt_fn xts_aesni_encrypt_vaes256, xts_aesni_decrypt_vaes256;
xts_aesni_crypt_fn xts_aesni_encrypt_vaes512, xts_aesni_decrypt_vaes512;

/* These run anywhere. */
xts_aesni_expand_fn xts_aesni_expand_key_soft;
xts_aesni_crypt_fn xts_aesni_encrypt_soft, xts_aesni_decrypt_soft;

#endif /* !__ASSEMBLER__ */
#endif /* XTS_AESNI_H */
