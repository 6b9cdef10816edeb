/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A transform's state.
 */
#ifndef XTS_AESNI_CONTEXT_H
#define XTS_AESNI_CONTEXT_H

#include <crypto/internal/skcipher.h>

#include "xts_aesni.h"

/**
 * struct xts_aesni_ctx - a transform's state
 * @key: the expanded key; @key.last is 0 until there is one
 * @slots: each CPU's next sector (see next_sector.h), or NULL for none
 */
struct xts_aesni_ctx {
	struct xts_aesni_key key;
	struct xts_aesni_chain __percpu *slots;
};

/* The crypto API aligns a context less strictly than SSE needs. */
#define XTS_AESNI_CTX_SIZE	(sizeof(struct xts_aesni_ctx) + __alignof__(struct xts_aesni_ctx))

static inline struct xts_aesni_ctx *xts_aesni_ctx(struct crypto_skcipher *tfm)
{
	return PTR_ALIGN(crypto_skcipher_ctx(tfm), __alignof__(struct xts_aesni_ctx));
}

#endif /* XTS_AESNI_CONTEXT_H */
