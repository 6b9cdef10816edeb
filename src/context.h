/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A transform's state, and a CPU's.
 */
#ifndef XTS_AESNI_CONTEXT_H
#define XTS_AESNI_CONTEXT_H

#include <crypto/internal/skcipher.h>

#include "lookahead.h"
#include "slot.h"
#include "xts_aesni.h"

/* Requests use this inside their FPU sections, which neither nest nor migrate. */
struct xts_aesni_cpu {
	struct xts_slot slot;
	struct xts_lookahead lookahead;
};

/**
 * struct xts_aesni_ctx - a transform's state
 * @key: the expanded key
 * @cpus: what all transforms share, or NULL until there is a key
 */
struct xts_aesni_ctx {
	struct xts_aesni_key key;
	struct xts_aesni_cpu __percpu *cpus;
};

/* The crypto API aligns a context less strictly than SSE needs. */
#define XTS_AESNI_CTX_SIZE	(sizeof(struct xts_aesni_ctx) + __alignof__(struct xts_aesni_ctx))

static inline struct xts_aesni_ctx *xts_aesni_ctx(struct crypto_skcipher *tfm)
{
	return PTR_ALIGN(crypto_skcipher_ctx(tfm), __alignof__(struct xts_aesni_ctx));
}

#endif /* XTS_AESNI_CONTEXT_H */
