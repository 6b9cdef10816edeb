// SPDX-License-Identifier: GPL-2.0-only
/*
 * The assembly in Debian's aesni-intel.ko.  The Makefile links in two of them,
 * their symbols prefixed with old_ for Debian 12's kernel and new_ for the
 * newest.  It defines OLD_KERNEL and NEW_KERNEL as their names, such as "linux-6.1".
 */
#include "contender.h"

/* Room for a struct crypto_aes_ctx. */
struct schedule {
	u8 bytes[512];
} __aligned(16);

typedef void set_key_fn(struct schedule *, const u8 *key, unsigned int len);
typedef void block_fn(const struct schedule *, u8 *dst, const u8 *src);
typedef void sse_fn(const struct schedule *, u8 *dst, const u8 *src, unsigned int len, u8 *tweak);
typedef void avx_fn(const struct schedule *, const u8 *src, u8 *dst, unsigned int len, u8 *tweak);

set_key_fn old_aesni_set_key, new_aesni_set_key;
block_fn old_aesni_enc, new_aesni_enc;
sse_fn old_aesni_xts_encrypt, old_aesni_xts_decrypt, new_aesni_xts_enc, new_aesni_xts_dec;
void new_aes_xts_encrypt_iv(const struct schedule *tweak_key, u8 *iv);

#define DEFINE_SETKEY(age)									\
static struct schedule age##_data, age##_tweak;							\
												\
static void age##_setkey(const u8 *key, unsigned int len, bool decrypt)				\
{												\
	age##_aesni_set_key(&age##_data, key, len / 2);						\
	age##_aesni_set_key(&age##_tweak, key + len / 2, len / 2);				\
}

#define DEFINE_SSE(age, enc, dec)								\
static void age##_sse(const u8 *src, u8 *dst, unsigned int len, u8 *iv, bool decrypt)		\
{												\
	age##_aesni_enc(&age##_tweak, iv, iv);							\
	(decrypt ? dec : enc)(&age##_data, dst, src, len, iv);					\
}

#define DEFINE_AVX(path)									\
avx_fn new_aes_xts_encrypt_##path, new_aes_xts_decrypt_##path;					\
												\
static void path(const u8 *src, u8 *dst, unsigned int len, u8 *iv, bool decrypt)		\
{												\
	new_aes_xts_encrypt_iv(&new_tweak, iv);							\
	if (decrypt)										\
		new_aes_xts_decrypt_##path(&new_data, src, dst, len, iv);			\
	else											\
		new_aes_xts_encrypt_##path(&new_data, src, dst, len, iv);			\
}

DEFINE_SETKEY(old)
DEFINE_SETKEY(new)
DEFINE_SSE(old, old_aesni_xts_encrypt, old_aesni_xts_decrypt)
DEFINE_SSE(new, new_aesni_xts_enc, new_aesni_xts_dec)
DEFINE_AVX(aesni_avx)
DEFINE_AVX(vaes_avx2)
DEFINE_AVX(vaes_avx512)

const struct contender stock[] = {
	{ OLD_KERNEL " aesni", SSE, old_setkey, old_sse },
	{ NEW_KERNEL " aesni", SSE, new_setkey, new_sse },
	{ NEW_KERNEL " aesni-avx", AVX, new_setkey, aesni_avx },
	{ NEW_KERNEL " vaes-avx2", VAES256, new_setkey, vaes_avx2 },
	{ NEW_KERNEL " vaes-avx512", VAES512, new_setkey, vaes_avx512 },
	{}
};
