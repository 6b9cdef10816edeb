// SPDX-License-Identifier: GPL-2.0-only
/*
 * xts(aes) in AES-NI and VAES: keys, and choosing among the paths.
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

#include "src/compat.h"
#include "src/context.h"
#include "src/counter.h"
#include "src/known_answers.h"
#include "src/request.h"

#define XTS_AESNI_VERSION	"1.2.1"

/* Above every stock CPU driver. */
#define DEFAULT_PRIORITY	1000

static int priority = DEFAULT_PRIORITY;
module_param(priority, int, 0444);
MODULE_PARM_DESC(priority,
		 "Priority of the first path (default 1000; under 100 leaves stock in charge)");

static char *first_path = "";
module_param_named(path, first_path, charp, 0444);
MODULE_PARM_DESC(path,
		 "Path that gets the priority: sse, avx, vaes256 or vaes512 (default: the best)");

/* Requests that the software AES has served */
static DEFINE_XTS_COUNTER(fallbacks);

static struct xts_aesni_cpu __percpu *cpus __ro_after_init;

unsigned int xts_tuning __ro_after_init;

/* Callers send no requests during setkey or exit, so no CPU is using this key. */
static void xts_wipe_slots(struct crypto_skcipher *tfm)
{
	struct xts_aesni_ctx *ctx = xts_aesni_ctx(tfm);
	int cpu;

	if (!ctx->cpus)
		return;
	for_each_possible_cpu(cpu)
		xts_slot_wipe(&per_cpu_ptr(ctx->cpus, cpu)->slot, &ctx->key);
}

static int xts_setkey(struct crypto_skcipher *tfm, const u8 *key, unsigned int len)
{
	struct xts_aesni_ctx *ctx = xts_aesni_ctx(tfm);
	int err = xts_verify_key(tfm, key, len) ?: aes_check_keylen(len / 2);

	if (err)
		return err;

	xts_wipe_slots(tfm);
	ctx->cpus = cpus;
	if (crypto_simd_usable()) {
		xts_fpu_begin();
		xts_aesni_expand_key(&ctx->key, key, len);
		xts_fpu_end();
	} else {
		xts_aesni_expand_key_soft(&ctx->key, key, len);
	}
	return 0;
}

static noinline int xts_fall_back(struct skcipher_request *req, xts_aesni_crypt_fn *soft)
{
	int err = xts_walk(req, soft, false);

	if (!err)
		this_cpu_inc(fallbacks);
	return err;
}

/*
 * Each path has its own copy of request.h, so that it calls its assembly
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
	if (unlikely(!crypto_simd_usable()))					\
		return xts_fall_back(req, xts_aesni_##op##_soft);		\
	return xts_crypt(req, xts_aesni_##op##_##path, xts_aesni_tweaks_##path,	\
			 xts_walk_##op##_##path);				\
}

#define DEFINE_PATH(path, ...)	DEFINE_DIRECTION(encrypt, path) DEFINE_DIRECTION(decrypt, path)

XTS_AESNI_PATHS(DEFINE_PATH)

static bool cpu_has_sse(void)
{
	return boot_cpu_has(X86_FEATURE_AES) && boot_cpu_has(X86_FEATURE_SSSE3);
}

/* Firmware, a hypervisor or clearcpuid= can turn the registers' state off. */
static bool cpu_has_avx(void)
{
	return cpu_has_sse() && boot_cpu_has(X86_FEATURE_AVX) &&
	       xstate_enabled(XFEATURE_MASK_SSE | XFEATURE_MASK_YMM);
}

static bool cpu_has_vaes256(void)
{
	return cpu_has_avx() && boot_cpu_has(X86_FEATURE_AVX2) && boot_cpu_has(X86_FEATURE_VAES);
}

static bool cpu_has_vaes512(void)
{
	return cpu_has_vaes256() && boot_cpu_has(X86_FEATURE_AVX512F) &&
	       boot_cpu_has(X86_FEATURE_AVX512BW) && boot_cpu_has(X86_FEATURE_AVX512_VBMI2) &&
	       boot_cpu_has(X86_FEATURE_VPCLMULQDQ) &&
	       xstate_enabled(XFEATURE_MASK_AVX512);
}

/**
 * struct xts_path - one instantiation of the assembly
 * @name: what the parameter "path" calls it
 * @supported: whether it can run here
 * @vector_bytes: the width of its registers
 * @code: its assembly, for the known answers
 * @registered: whether @alg is
 * @alg: what is registered
 */
struct xts_path {
	const char *name;
	bool (*supported)(void);
	int vector_bytes;
	struct xts_aesni_code code;
	bool registered;
	struct skcipher_alg alg;
};

#define PATH(path, bytes, ...) {					\
	.name		= #path,					\
	.supported	= cpu_has_##path,				\
	.vector_bytes	= bytes,					\
	.code.encrypt	= xts_aesni_encrypt_##path,			\
	.code.decrypt	= xts_aesni_decrypt_##path,			\
	.code.tweaks	= xts_aesni_tweaks_##path,			\
	.alg = {							\
		.base.cra_name		= "xts(aes)",			\
		.base.cra_driver_name	= "xts_aesni_" #path,		\
		.base.cra_blocksize	= XTS_BLOCK_SIZE,		\
		.base.cra_ctxsize	= XTS_AESNI_CTX_SIZE,		\
		.base.cra_module	= THIS_MODULE,			\
		.min_keysize		= 2 * AES_MIN_KEY_SIZE,		\
		.max_keysize		= 2 * AES_MAX_KEY_SIZE,		\
		.ivsize			= XTS_BLOCK_SIZE,		\
		.exit			= xts_wipe_slots,		\
		.setkey			= xts_setkey,			\
		.encrypt		= xts_encrypt_##path,		\
		.decrypt		= xts_decrypt_##path,		\
	},								\
},

static struct xts_path paths[] = { XTS_AESNI_PATHS(PATH) };
static int nr_paths __ro_after_init;

static int __init xts_best_path(void)
{
	int best = nr_paths - 1;

	return paths[best].vector_bytes == 64 && cpu_prefers_ymm() ? best - 1 : best;
}

/* One modprobe.d file may serve many machines, so a path that this CPU lacks is no error. */
static int __init xts_first_path(void)
{
	if (!*first_path)
		return xts_best_path();

	for (int i = 0; i < ARRAY_SIZE(paths); i++) {
		if (strcasecmp(first_path, paths[i].name) &&
		    strcasecmp(first_path, paths[i].alg.base.cra_driver_name))
			continue;
		if (i < nr_paths)
			return i;
		pr_warn("ignoring path=%s, which this CPU cannot run\n", first_path);
		return xts_best_path();
	}
	pr_err("not loading: path=%s is not sse, avx, vaes256 or vaes512\n", first_path);
	return -EINVAL;
}

static int __init xts_check_answers(void)
{
	struct xts_aesni_code soft = { xts_aesni_encrypt_soft, xts_aesni_decrypt_soft };
	const char *wrong = NULL;

	if (!xts_aesni_answers_match(&soft, xts_tuning))
		wrong = "the software fallback";
	for (int i = 0; i < nr_paths && !wrong; i++)
		if (!xts_aesni_answers_match(&paths[i].code, xts_tuning))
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
static int __init xts_register_paths(int first)
{
	bool any = false;
	int err = 0;

	for (int i = 0; i < nr_paths; i++) {
		struct crypto_alg *base = &paths[i].alg.base;

		/* The others are there to be asked for by name, below even the generic driver. */
		base->cra_priority = i == first ? priority : min(10 + i, priority / 2);
		err = crypto_register_skcipher(&paths[i].alg);
		if (err)
			pr_err("cannot register %s: %d\n", base->cra_driver_name, err);
		else if (i == first)
			pr_info("%s has priority %d\n", base->cra_driver_name, priority);
		paths[i].registered = !err;
		any |= !err;
	}
	return any ? 0 : err;
}

/* A table, because User-Mode Linux, where the benchmarks run, has no x86_vendor. */
static const struct x86_cpu_id intel_cpu_ids[] __initconst = {
	X86_MATCH_VENDOR_FEATURE(INTEL, X86_FEATURE_AES, NULL),
	{}
};

static int __init xts_aesni_init(void)
{
	int first, err;

	if (fips_enabled) {
		pr_err("not loading under fips=1: this is not a validated FIPS module\n");
		return -EPERM;
	}
	if (priority < 0) {
		pr_err("not loading: priority cannot be negative\n");
		return -EINVAL;
	}

	while (nr_paths < ARRAY_SIZE(paths) && paths[nr_paths].supported())
		nr_paths++;
	if (!nr_paths)
		return -ENODEV;
	first = xts_first_path();
	if (first < 0)
		return first;
	if (x86_match_cpu(intel_cpu_ids))
		xts_tuning = XTS_VECTOR_TWEAKS;

	err = xts_check_answers();
	if (err)
		return err;

	/*
	 * Once there is any xts(aes), the kernel loads no other.  To rank below
	 * stock, have it load stock first.
	 */
	if (priority < DEFAULT_PRIORITY)
		crypto_has_skcipher("xts(aes)", 0, 0);

	cpus = alloc_percpu(struct xts_aesni_cpu);
	if (!cpus)
		return -ENOMEM;
	err = xts_register_paths(first);
	if (err)
		free_percpu(cpus);
	return err;
}

static void __exit xts_aesni_exit(void)
{
	for (int i = 0; i < nr_paths; i++)
		if (paths[i].registered)
			crypto_unregister_skcipher(&paths[i].alg);
	free_percpu(cpus);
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
