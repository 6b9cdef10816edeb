// SPDX-License-Identifier: GPL-2.0-only
/* The paths under test, and what is set up and checked around every case. */
#include <asm/simd.h>
#include <crypto/internal/simd.h>
#include <linux/module.h>

#include "../src/xts_aesni.h"
#include "harness.h"

#define KNOWN_PATH(name, ...)	{ #name, "xts_aesni_" #name },

static const struct xts_path known_paths[] = {
	XTS_AESNI_PATHS(KNOWN_PATH)
	{ "fallback", "xts_aesni_sse", .no_simd = true },
};

#define FALLBACK	(&known_paths[ARRAY_SIZE(known_paths) - 1])

/* The caller says what to expect: asking the CPU would repeat a driver's mistake. */
static char *paths[ARRAY_SIZE(known_paths)];
static unsigned int npaths;
module_param_array(paths, charp, &npaths, 0444);
MODULE_PARM_DESC(paths, "Paths to test, such as sse,avx,fallback; a missing one fails");

static bool wanted(const struct xts_path *path)
{
	return match_string((const char *const *)paths, npaths, path->name) >= 0;
}

static const void *next_path(const struct xts_path *prev, char *desc, bool simd_only)
{
	for (const struct xts_path *path = prev ? prev + 1 : known_paths;
	     path < known_paths + ARRAY_SIZE(known_paths); path++) {
		if (!wanted(path) || (simd_only && path->no_simd))
			continue;
		strscpy(desc, path->name, KUNIT_PARAM_DESC_SIZE);
		return path;
	}
	return NULL;
}

XTS_GENERATOR(xts_all_paths)
{
	return next_path(prev, desc, false);
}

XTS_GENERATOR(xts_simd_paths)
{
	return next_path(prev, desc, true);
}

XTS_GENERATOR(xts_fallback_path)
{
	strscpy(desc, FALLBACK->name, KUNIT_PARAM_DESC_SIZE);
	return prev ? NULL : FALLBACK;
}

KUNIT_DEFINE_ACTION_WRAPPER(free_tfm, crypto_free_sync_skcipher, struct crypto_sync_skcipher *);

/* Another transform of the path under test, freed when the case ends. */
struct crypto_sync_skcipher *xts_new_tfm(struct kunit *test)
{
	const char *driver = xts_fixture(test)->path->driver;
	struct crypto_sync_skcipher *tfm = crypto_alloc_sync_skcipher(driver, 0, 0);

	KUNIT_ASSERT_FALSE_MSG(test, IS_ERR(tfm), "no transform from %s: %pe", driver, tfm);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_tfm, tfm), 0);
	return tfm;
}

void xts_free_tfm(struct kunit *test, struct crypto_sync_skcipher *tfm)
{
	kunit_release_action(test, free_tfm, tfm);
}

void xts_setkey(struct kunit *test, struct crypto_sync_skcipher *tfm, const u8 *key,
		unsigned int keylen)
{
	KUNIT_ASSERT_EQ(test, crypto_sync_skcipher_setkey(tfm, key, keylen), 0);
}

/* What /sys/module/xts_aesni/parameters/@name reads. */
u64 xts_counter(struct kunit *test, const char *name)
{
	const struct module *driver = crypto_skcipher_alg(&xts_tfm(test)->base)->base.cra_module;
	static char text[PAGE_SIZE] __aligned(PAGE_SIZE);	/* as sysfs_emit() demands */
	u64 count = 0;
	int err = -ENOENT;

	for (const struct kernel_param *kp = driver->kp; kp < driver->kp + driver->num_kp; kp++) {
		if (!strcmp(kp->name, name) && kp->ops->get(text, kp) > 0)
			err = kstrtou64(text, 10, &count);
	}
	KUNIT_ASSERT_EQ_MSG(test, err, 0, "cannot read the driver's %s", name);
	return count;
}

/* Each case has a thread of its own, so this needs no undoing. */
void xts_run_on(struct kunit *test, unsigned int cpu)
{
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(cpu)), 0);
}

void xts_need_two_cpus(struct kunit *test)
{
	if (!cpu_online(1))
		kunit_skip(test, "needs a second CPU");
}

/* One request, from any context.  Sleep is allowed, to show that it never happens. */
int xts_request(struct crypto_sync_skcipher *tfm, enum xts_dir dir, struct scatterlist *src,
		struct scatterlist *dst, unsigned int len, u8 *iv)
{
	SYNC_SKCIPHER_REQUEST_ON_STACK(req, tfm);

	skcipher_request_set_sync_tfm(req, tfm);
	skcipher_request_set_callback(req, CRYPTO_TFM_REQ_MAY_SLEEP, NULL, NULL);
	skcipher_request_set_crypt(req, src, dst, len, iv);
	return dir == XTS_ENCRYPT ? crypto_skcipher_encrypt(req) : crypto_skcipher_decrypt(req);
}

/* One request on the path under test, from the case's own thread. */
int xts_path_request(struct kunit *test, struct crypto_sync_skcipher *tfm, enum xts_dir dir,
		     struct scatterlist *src, struct scatterlist *dst, unsigned int len, u8 *iv)
{
	struct xts_fixture *fixture = xts_fixture(test);
	int err;

	if (!fixture->path->no_simd)
		return xts_request(tfm, dir, src, dst, len, iv);

	/* Unlike a real FPU section, this switch lets a long request be preempted. */
	migrate_disable();
	this_cpu_write(crypto_simd_disabled_for_test, true);
	err = xts_request(tfm, dir, src, dst, len, iv);
	this_cpu_write(crypto_simd_disabled_for_test, false);
	migrate_enable();
	if (!err)
		fixture->fallbacks++;
	return err;
}

int xts_case_init(struct kunit *test)
{
	struct xts_fixture *fixture = kunit_kzalloc(test, sizeof(*fixture), GFP_KERNEL);

	if (!fixture)
		return -ENOMEM;
	test->priv = fixture;
	/* A case with no parameter is about code that all paths share. */
	fixture->path = test->param_value ?: known_paths;
	if (fixture->path == FALLBACK && !wanted(FALLBACK))
		kunit_skip(test, "the fallback was not asked for");
	fixture->tainted = test_taint(TAINT_WARN);
	fixture->tfm = xts_new_tfm(test);
	fixture->fallbacks = xts_counter(test, "fallbacks");
	return 0;
}

void xts_case_exit(struct kunit *test)
{
	struct xts_fixture *fixture = xts_fixture(test);

	if (!fixture || !fixture->tfm)
		return;
	KUNIT_EXPECT_EQ_MSG(test, xts_counter(test, "fallbacks"), fixture->fallbacks,
			    "the software AES served more requests, or fewer, than it should");
	KUNIT_EXPECT_EQ_MSG(test, !!test_taint(TAINT_WARN), fixture->tainted,
			    "the kernel logged a warning");
}

static int __init xts_kunit_init(void)
{
	char desc[KUNIT_PARAM_DESC_SIZE];
	unsigned int found = 0;
	int err;

	for (const void *path = NULL; (path = next_path(path, desc, false));)
		found++;
	if (!found || found != npaths) {
		pr_err(KBUILD_MODNAME ": set paths= to some of the driver's, or fallback\n");
		return -EINVAL;
	}

	err = xts_reference_init();
	if (err)
		return err;
	err = xts_buffers_init();
	if (err)
		xts_reference_exit();
	return err;
}
module_init(xts_kunit_init);

static void __exit xts_kunit_exit(void)
{
	xts_buffers_exit();
	xts_reference_exit();
}
module_exit(xts_kunit_exit);

MODULE_DESCRIPTION("KUnit suites for xts_aesni");
MODULE_LICENSE("GPL");
