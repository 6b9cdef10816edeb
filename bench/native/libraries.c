// SPDX-License-Identifier: GPL-2.0-only
/* User-space libraries, each through its public interface, keyed once. */
#include <gcrypt.h>
#include <openssl/evp.h>
#include <wolfssl/wolfcrypt/aes.h>

#include "contender.h"

static EVP_CIPHER_CTX *openssl;
static gcry_cipher_hd_t gcrypt[2], gcrypt_keyed;
static XtsAes wolfcrypt;

__attribute__((constructor)) static void open_libraries(void)
{
	openssl = EVP_CIPHER_CTX_new();
	gcry_check_version(NULL);
	gcry_cipher_open(&gcrypt[0], GCRY_CIPHER_AES128, GCRY_CIPHER_MODE_XTS, 0);
	gcry_cipher_open(&gcrypt[1], GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_XTS, 0);
	wc_AesXtsInit(&wolfcrypt, NULL, INVALID_DEVID);
}

static void openssl_setkey(const u8 *key, unsigned int len, bool decrypt)
{
	static unsigned int current_len;
	const EVP_CIPHER *cipher = len == 32 ? EVP_aes_128_xts() : EVP_aes_256_xts();

	/* Naming the cipher looks it up again, which is no part of key setup. */
	EVP_CipherInit_ex2(openssl, len == current_len ? NULL : cipher, key, NULL, !decrypt, NULL);
	current_len = len;
}

static void openssl_crypt(const u8 *src, u8 *dst, unsigned int len, u8 *iv, bool decrypt)
{
	int written;

	EVP_CipherInit_ex2(openssl, NULL, NULL, iv, -1, NULL);
	EVP_CipherUpdate(openssl, dst, &written, src, len);
}

static void gcrypt_setkey(const u8 *key, unsigned int len, bool decrypt)
{
	gcrypt_keyed = gcrypt[len == 64];
	gcry_cipher_setkey(gcrypt_keyed, key, len);
}

static void gcrypt_crypt(const u8 *src, u8 *dst, unsigned int len, u8 *iv, bool decrypt)
{
	gcry_cipher_setiv(gcrypt_keyed, iv, 16);
	(decrypt ? gcry_cipher_decrypt : gcry_cipher_encrypt)(gcrypt_keyed, dst, len, src, len);
}

static void wolfcrypt_setkey(const u8 *key, unsigned int len, bool decrypt)
{
	wc_AesXtsSetKeyNoInit(&wolfcrypt, key, len, decrypt ? AES_DECRYPTION : AES_ENCRYPTION);
}

static void wolfcrypt_crypt(const u8 *src, u8 *dst, unsigned int len, u8 *iv, bool decrypt)
{
	(decrypt ? wc_AesXtsDecrypt : wc_AesXtsEncrypt)(&wolfcrypt, dst, src, len, iv, 16);
}

const struct contender libraries[] = {
	{ "OpenSSL", SSE, openssl_setkey, openssl_crypt },
	{ "libgcrypt", SSE, gcrypt_setkey, gcrypt_crypt },
	{ "wolfCrypt", SSE, wolfcrypt_setkey, wolfcrypt_crypt },
	{}
};
