// SPDX-License-Identifier: GPL-2.0-only
/*
 * xts(aes) in AES-NI and VAES: keys, requests, and choosing among the paths.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <asm/cpu_device_id.h>
#include <asm/simd.h>
#include <crypto/aes.h>
#include <crypto/internal/simd.h>
#include <crypto/internal/skcipher.h>
#include <crypto/xts.h>
#include <linux/fips.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/sizes.h>

#include "src/compat.h"
#include "src/context.h"
#include "src/known_answers.h"
#include "src/next_sector.h"
#include "src/walk.h"

#define XTS_AESNI_VERSION	"1.0.0"

/* NIST SP 800-38E allows a data unit 2^20 blocks. */
#define MAX_REQUEST		(XTS_BLOCK_SIZE << 20)

/* There may be any number of transforms, so their slots need a limit. */
#define MAX_SLOT_MEMORY		SZ_4M

/* Above every stock CPU driver. */
#define DEFAULT_PRIORITY	1000

static int priority = DEFAULT_PRIORITY;
module_param(priority, int, 0444);
MODULE_PARM_DESC(priority,
		 "Priority of the best path (default 1000; under 100 leaves stock in charge)");

static DEFINE_PER_CPU(unsigned long, fallbacks);
static atomic_t transforms_with_slots;

static int xts_show_fallbacks(char *buffer, const struct kernel_param *kp)
{
	unsigned long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu(fallbacks, cpu));
	return sysfs_emit(buffer, "%lu\n", sum);
}

static int xts_refuse_to_set(const char *value, const struct kernel_param *kp)
{
	return -EPERM;
}

/* Not a setting: it shows how many requests the software AES has served. */
static const struct kernel_param_ops fallbacks_ops = {
	.get = xts_show_fallbacks,
	.set = xts_refuse_to_set,
};
module_param_cb(fallbacks, &fallbacks_ops, NULL, 0444);

/* A transform without slots is only slower, so this cannot fail. */
static int xts_init_tfm(struct crypto_skcipher *tfm)
{
	struct xts_aesni_ctx *ctx = xts_aesni_ctx(tfm);
	size_t bytes = nr_cpu_ids * sizeof(*ctx->slots);

	if (atomic_inc_return(&transforms_with_slots) * bytes < MAX_SLOT_MEMORY)
		ctx->slots = alloc_percpu_gfp(struct xts_aesni_chain, GFP_KERNEL | __GFP_NOWARN);
	if (!ctx->slots)
		atomic_dec(&transforms_with_slots);
	return 0;
}

/* Callers send no requests during setkey or exit, so every CPU's slot is idle. */
static void xts_wipe_slots(struct xts_aesni_ctx *ctx)
{
	int cpu;

	if (!ctx->slots || !ctx->key.last)
		return;
	for_each_possible_cpu(cpu)
		memzero_explicit(per_cpu_ptr(ctx->slots, cpu), sizeof(*ctx->slots));
}

static void xts_free_slots(struct crypto_skcipher *tfm)
{
	struct xts_aesni_ctx *ctx = xts_aesni_ctx(tfm);

	if (!ctx->slots)
		return;
	xts_wipe_slots(ctx);
	free_percpu(ctx->slots);
	ctx->slots = NULL;
	atomic_dec(&transforms_with_slots);
}

static int xts_setkey(struct crypto_skcipher *tfm, const u8 *key, unsigned int len)
{
	struct xts_aesni_ctx *ctx = xts_aesni_ctx(tfm);
	int err = xts_verify_key(tfm, key, len) ?: aes_check_keylen(len / 2);

	if (err)
		return err;

	/*
	 * This flag marks fscrypt, which keeps a transform for each cached inode.
	 * Its data units are file system blocks, so leave the slots to dm-crypt.
	 */
	if (crypto_skcipher_get_flags(tfm) & CRYPTO_TFM_REQ_FORBID_WEAK_KEYS)
		xts_free_slots(tfm);

	xts_wipe_slots(ctx);
	if (crypto_simd_usable()) {
		xts_fpu_begin();
		xts_aesni_expand_key(&ctx->key, key, len);
		xts_fpu_end();
	} else {
		xts_aesni_expand_key_soft(&ctx->key, key, len);
	}
	return 0;
}

/* Any request, a run at a time.  @fpu says whether @crypt needs the FPU. */
static __always_inline int xts_walk(struct skcipher_request *req, xts_aesni_crypt_fn *crypt,
				    bool fpu)
{
	const struct xts_aesni_key *key = &xts_aesni_ctx(crypto_skcipher_reqtfm(req))->key;
	struct xts_cursor src = { req->src }, dst = { req->dst };
	struct xts_aesni_chain chain = {};
	unsigned int left = req->cryptlen;
	u8 bounce[2 * XTS_BLOCK_SIZE];
	const u8 *iv = req->iv;

	if (left < XTS_BLOCK_SIZE || left > MAX_REQUEST)
		return -EINVAL;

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

		if (fpu)
			xts_fpu_begin();
		crypt(key, in, out, len, iv, &chain);
		if (fpu)
			xts_fpu_end();

		if (unlikely(out == bounce))
			xts_cursor_write(&dst, bounce, len);
		iv = NULL;
		left -= len;
	} while (left);

	if (!fpu)
		this_cpu_inc(fallbacks);
	memzero_explicit(&chain, sizeof(chain));
	memzero_explicit(bounce, sizeof(bounce));
	return 0;
}

static noinline int xts_fall_back(struct skcipher_request *req, xts_aesni_crypt_fn *soft)
{
	return xts_walk(req, soft, false);
}

/* What dm-crypt and fscrypt send, a page or less in one entry, takes one call. */
static __always_inline int xts_crypt(struct skcipher_request *req, xts_aesni_crypt_fn *crypt,
				     int (*walk)(struct skcipher_request *req),
				     xts_aesni_crypt_fn *soft)
{
	const struct xts_aesni_ctx *ctx = xts_aesni_ctx(crypto_skcipher_reqtfm(req));
	unsigned int len = req->cryptlen;

	if (unlikely(!crypto_simd_usable()))
		return xts_fall_back(req, soft);
	if (unlikely(len < XTS_BLOCK_SIZE || len > PAGE_SIZE ||
		     len > req->src->length || len > req->dst->length))
		return walk(req);

	/* FPU sections neither nest nor migrate, so this CPU's slot is ours. */
	xts_fpu_begin();
	if (len == XTS_SECTOR_SIZE && ctx->slots)
		xts_crypt_sector(crypt, &ctx->key, sg_virt(req->src), sg_virt(req->dst), req->iv,
				 this_cpu_ptr(ctx->slots));
	else
		crypt(&ctx->key, sg_virt(req->src), sg_virt(req->dst), len, req->iv, NULL);
	xts_fpu_end();
	return 0;
}

/*
 * Each path has its own copy of the above, so that it calls its assembly
 * directly.  With retpolines an indirect call would slow a sector by a fifth.
 */
#define DEFINE_DIRECTION(op, path)						\
static noinline int xts_walk_##op##_##path(struct skcipher_request *req)	\
{										\
	return xts_walk(req, xts_aesni_##op##_##path, true);			\
}										\
										\
static int xts_##op##_##path(struct skcipher_request *req)			\
{										\
	return xts_crypt(req, xts_aesni_##op##_##path, xts_walk_##op##_##path,	\
			 xts_aesni_##op##_soft);				\
}

#define DEFINE_PATH(path)	DEFINE_DIRECTION(encrypt, path) DEFINE_DIRECTION(decrypt, path)

DEFINE_PATH(sse)
DEFINE_PATH(avx)
DEFINE_PATH(vaes256)
DEFINE_PATH(vaes512)

static bool cpu_has_sse(void)
{
	return boot_cpu_has(X86_FEATURE_AES) && boot_cpu_has(X86_FEATURE_SSSE3);
}

/* Firmware, a hypervisor or clearcpuid= can turn the registers' state off. */
static bool cpu_has_avx(void)
{
	return cpu_has_sse() && boot_cpu_has(X86_FEATURE_AVX) &&
	       cpu_has_xfeatures(XFEATURE_MASK_SSE | XFEATURE_MASK_YMM, NULL);
}

static bool cpu_has_vaes256(void)
{
	return cpu_has_avx() && boot_cpu_has(X86_FEATURE_AVX2) && boot_cpu_has(X86_FEATURE_VAES);
}

static bool cpu_has_vaes512(void)
{
	return cpu_has_vaes256() && boot_cpu_has(X86_FEATURE_AVX512F) &&
	       boot_cpu_has(X86_FEATURE_AVX512BW) && cpu_has_xfeatures(XFEATURE_MASK_AVX512, NULL);
}

/**
 * struct xts_path - one instantiation of the assembly
 * @supported: whether it can run here
 * @avoid: whether the path before it is the better one here; optional
 * @encrypt: its assembly, for the known answers
 * @decrypt: likewise
 * @registered: whether @alg is
 * @alg: what is registered
 */
struct xts_path {
	bool (*supported)(void);
	bool (*avoid)(void);
	xts_aesni_crypt_fn *encrypt;
	xts_aesni_crypt_fn *decrypt;
	bool registered;
	struct skcipher_alg alg;
};

#define PATH(path, avoid_if) {						\
	.supported	= cpu_has_##path,				\
	.avoid		= avoid_if,					\
	.encrypt	= xts_aesni_encrypt_##path,			\
	.decrypt	= xts_aesni_decrypt_##path,			\
	.alg = {							\
		.base.cra_name		= "xts(aes)",			\
		.base.cra_driver_name	= "xts_aesni_" #path,		\
		.base.cra_blocksize	= XTS_BLOCK_SIZE,		\
		.base.cra_ctxsize	= XTS_AESNI_CTX_SIZE,		\
		.base.cra_module	= THIS_MODULE,			\
		.min_keysize		= 2 * AES_MIN_KEY_SIZE,		\
		.max_keysize		= 2 * AES_MAX_KEY_SIZE,		\
		.ivsize			= XTS_BLOCK_SIZE,		\
		.init			= xts_init_tfm,			\
		.exit			= xts_free_slots,		\
		.setkey			= xts_setkey,			\
		.encrypt		= xts_encrypt_##path,		\
		.decrypt		= xts_decrypt_##path,		\
	},								\
}

/* Slowest first.  Each needs all that those before it need. */
static struct xts_path paths[] = {
	PATH(sse, NULL),
	PATH(avx, NULL),
	PATH(vaes256, NULL),
	PATH(vaes512, cpu_prefers_ymm),
};

static int nr_paths __ro_after_init;

static int __init xts_check_answers(void)
{
	const char *wrong = NULL;

	if (!xts_aesni_answers_match(xts_aesni_encrypt_soft, xts_aesni_decrypt_soft, false))
		wrong = "the software fallback";
	for (int i = 0; i < nr_paths && !wrong; i++)
		if (!xts_aesni_answers_match(paths[i].encrypt, paths[i].decrypt, true))
			wrong = paths[i].alg.base.cra_driver_name;
	if (!wrong)
		return 0;

	pr_err("not loading: %s gave a wrong answer on this CPU\n", wrong);
	return -EBADMSG;
}

/*
 * A failure is no reason to take the other paths back.  That would not even be
 * safe: from 6.12 the kernel may still be testing them, and a volume may be on
 * one already.  So this fails only if nothing was registered.
 */
static int __init xts_register_paths(int best)
{
	bool any = false;
	int err = 0;

	for (int i = 0; i < nr_paths; i++) {
		struct crypto_alg *base = &paths[i].alg.base;

		/* The others are there to be asked for by name, below even the generic driver. */
		base->cra_priority = i == best ? priority : min(10 + i, priority / 2);
		err = crypto_register_skcipher(&paths[i].alg);
		if (err)
			pr_err("cannot register %s: %d\n", base->cra_driver_name, err);
		else if (i == best)
			pr_info("%s has priority %d\n", base->cra_driver_name, priority);
		paths[i].registered = !err;
		any |= !err;
	}
	return any ? 0 : err;
}

static int __init xts_aesni_init(void)
{
	int best = 0, err;

	if (fips_enabled) {
		pr_err("not loading under fips=1: this is not a validated FIPS module\n");
		return -EPERM;
	}
	if (priority < 0) {
		pr_err("not loading: priority cannot be negative\n");
		return -EINVAL;
	}

	for (; nr_paths < ARRAY_SIZE(paths) && paths[nr_paths].supported(); nr_paths++)
		if (!paths[nr_paths].avoid || !paths[nr_paths].avoid())
			best = nr_paths;
	if (!nr_paths)
		return -ENODEV;

	err = xts_check_answers();
	if (err)
		return err;

	/*
	 * Once there is any xts(aes), the kernel loads no other.  To rank below
	 * stock, have it load stock first.
	 */
	if (priority < DEFAULT_PRIORITY)
		crypto_has_skcipher("xts(aes)", 0, 0);

	return xts_register_paths(best);
}

static void __exit xts_aesni_exit(void)
{
	for (int i = 0; i < nr_paths; i++)
		if (paths[i].registered)
			crypto_unregister_skcipher(&paths[i].alg);
}

module_init(xts_aesni_init);
module_exit(xts_aesni_exit);

/* This has udev load the module on any CPU with AES-NI. */
static const struct x86_cpu_id xts_aesni_cpu_ids[] __maybe_unused = {
	X86_MATCH_FEATURE(X86_FEATURE_AES, NULL),
	{}
};
MODULE_DEVICE_TABLE(x86cpu, xts_aesni_cpu_ids);

MODULE_DESCRIPTION("XTS-AES in AES-NI and VAES");
MODULE_LICENSE("GPL");
MODULE_VERSION(XTS_AESNI_VERSION);
