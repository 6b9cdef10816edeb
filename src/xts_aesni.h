/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the driver, the assembly and the software AES agree on: the layout of a
 * key, and the contract of the functions that work on flat buffers.
 */
#ifndef XTS_AESNI_H
#define XTS_AESNI_H

/*
 * The paths, slowest first: name, bytes in a vector, and whether VEX coding is
 * allowed.  Each needs all that those before it need.
 */
#define XTS_AESNI_PATHS(path)	\
	path(sse, 16, 0)	\
	path(avx, 16, 1)	\
	path(vaes256, 32, 1)	\
	path(vaes512, 64, 1)

#define XTS_KEY_ENC		0
#define XTS_KEY_DEC		240
#define XTS_KEY_TWEAK		480
#define XTS_KEY_LAST		720

/* Flags of xts_aesni_crypt_fn */
#define XTS_FROM_IV		1
#define XTS_CONTINUE		2
#define XTS_VECTOR_TWEAKS	4

/* Bounds of xts_aesni_tweaks_fn */
#define XTS_TWEAKS		16
#define XTS_MAX_SHIFT		3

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

#define XTS_ASSERT_OFFSET(type, member, offset) \
	_Static_assert(__builtin_offsetof(struct type, member) == (offset), #member)

XTS_ASSERT_OFFSET(xts_aesni_key, enc, XTS_KEY_ENC);
XTS_ASSERT_OFFSET(xts_aesni_key, dec, XTS_KEY_DEC);
XTS_ASSERT_OFFSET(xts_aesni_key, tweak, XTS_KEY_TWEAK);
XTS_ASSERT_OFFSET(xts_aesni_key, last, XTS_KEY_LAST);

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
 * @tweak is the first block's tweak or, with XTS_FROM_IV in @flags, the IV that
 * encrypts to it.  It is written only with XTS_CONTINUE, and then becomes the
 * tweak of the block after this call's last.  After stealing there is no such
 * block, and it means nothing.
 *
 * Meanwhile, up to @len bytes at @src_ahead are prefetched, and by encryption as
 * many at @dst_ahead.  Those may be any addresses.
 *
 * XTS_VECTOR_TWEAKS changes only the speed, and only avx's: see tweaks_xmm.inc.
 */
typedef void xts_aesni_crypt_fn(const struct xts_aesni_key *key, const u8 *src, u8 *dst,
				unsigned int len, u8 *tweak, unsigned long src_ahead,
				unsigned long dst_ahead, unsigned int flags);

/*
 * Make XTS_TWEAKS tweaks at once.  The nth is that of @iv XOR (n << @shift), with
 * @iv read as a little-endian number.  @shift is at most XTS_MAX_SHIFT.
 */
typedef void xts_aesni_tweaks_fn(const struct xts_aesni_key *key, const u8 *iv,
				 u8 (*tweaks)[16], unsigned int shift);

#define XTS_DECLARE_PATH(name, ...)						\
	xts_aesni_crypt_fn xts_aesni_encrypt_##name, xts_aesni_decrypt_##name;	\
	xts_aesni_tweaks_fn xts_aesni_tweaks_##name;

/* These need the FPU. */
xts_aesni_expand_fn xts_aesni_expand_key;
XTS_AESNI_PATHS(XTS_DECLARE_PATH)

/* These run anywhere. */
xts_aesni_expand_fn xts_aesni_expand_key_soft;
xts_aesni_crypt_fn xts_aesni_encrypt_soft, xts_aesni_decrypt_soft;

#endif /* !__ASSEMBLER__ */
#endif /* XTS_AESNI_H */
