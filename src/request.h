/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * From a request to calls of the assembly.  xts_aesni.c instantiates these for
 * each path, and KUnit for a stand-in that records what it is handed.
 */
#ifndef XTS_AESNI_REQUEST_H
#define XTS_AESNI_REQUEST_H

#include "compat.h"
#include "context.h"
#include "walk.h"

/* NIST SP 800-38E allows a data unit 2^20 blocks. */
#define XTS_MAX_REQUEST		(XTS_BLOCK_SIZE << 20)

/* Flags that every call of the assembly takes, to suit this CPU */
extern unsigned int xts_tuning;

/* Any request, a run at a time.  @fpu says whether @crypt needs the FPU. */
static __always_inline int xts_walk(struct skcipher_request *req, xts_aesni_crypt_fn *crypt,
				    bool fpu)
{
	const struct xts_aesni_key *key = &xts_aesni_ctx(crypto_skcipher_reqtfm(req))->key;
	struct xts_cursor src = { req->src }, dst = { req->dst };
	unsigned int left = req->cryptlen, flags = XTS_FROM_IV | XTS_CONTINUE;
	u8 tweak[XTS_BLOCK_SIZE], bounce[2 * XTS_BLOCK_SIZE];

	if (left < XTS_BLOCK_SIZE || left > XTS_MAX_REQUEST)
		return -EINVAL;

	memcpy(tweak, req->iv, sizeof(tweak));
	do {
		unsigned int len = xts_next_run(&src, &dst, left);
		u8 *in = bounce, *out = bounce;

		if (likely(len)) {
			in = xts_cursor_take(&src, len);
			out = xts_cursor_take(&dst, len);
		} else {
			len = left < sizeof(bounce) ? left : XTS_BLOCK_SIZE;
			xts_cursor_read(&src, bounce, len);
		}
		left -= len;

		if (fpu)
			xts_fpu_begin();
		crypt(key, in, out, len, tweak, xts_run_ahead(&src, in, left),
		      xts_run_ahead(&dst, out, left), flags | xts_tuning);
		if (fpu)
			xts_fpu_end();

		if (unlikely(out == bounce))
			xts_cursor_write(&dst, bounce, len);
		flags = XTS_CONTINUE;
	} while (left);

	memzero_explicit(tweak, sizeof(tweak));
	memzero_explicit(bounce, sizeof(bounce));
	return 0;
}

/* What dm-crypt and fscrypt send, a page or less in one entry, takes one call. */
static __always_inline int xts_crypt(struct skcipher_request *req, xts_aesni_crypt_fn *crypt,
				     xts_aesni_tweaks_fn *make_tweaks,
				     int (*walk)(struct skcipher_request *req))
{
	const struct xts_aesni_ctx *ctx = xts_aesni_ctx(crypto_skcipher_reqtfm(req));
	unsigned int len = req->cryptlen, flags = 0;
	struct xts_aesni_cpu *cpu;
	u8 *src, *dst, *tweak;
	struct xts_hint ahead;

	if (unlikely(len < XTS_BLOCK_SIZE || len > PAGE_SIZE ||
		     len > req->src->length || len > req->dst->length))
		return walk(req);

	src = sg_virt(req->src);
	dst = sg_virt(req->dst);
	xts_fpu_begin();
	cpu = this_cpu_ptr(ctx->cpus);
	ahead = xts_look_ahead(&cpu->lookahead, req, xts_hint_at(src, dst));
	if (!xts_slot_tweak(&cpu->slot, make_tweaks, &ctx->key, req->iv, &tweak)) {
		tweak = req->iv;
		flags = XTS_FROM_IV;
	}
	crypt(&ctx->key, src, dst, len, tweak, ahead.src, ahead.dst, flags | xts_tuning);
	xts_fpu_end();
	return 0;
}

#endif /* XTS_AESNI_REQUEST_H */
