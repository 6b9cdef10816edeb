// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel's own tests of xts(aes): its vectors in random layouts, then
 * random requests against the generic XTS.  At registration they may be off,
 * and say nothing if they pass, so run them here where both can be seen.
 */
#include "harness.h"

/* crypto/testmgr.c exports this, but declares it in a private header. */
int alg_test(const char *driver, const char *alg, u32 type, u32 mask);

/* It skips the comparison only if XTS_GENERIC is missing, and this module holds that. */
static void kernel_fuzz_tests_run_and_pass(struct kunit *test)
{
	struct xts_fixture *fixture = xts_fixture(test);
	u64 before = fixture->fallbacks;

	KUNIT_EXPECT_EQ(test, alg_test(fixture->path->driver, "xts(aes)", 0, 0), 0);

	/* Only the random layouts ever switch SIMD off. */
	fixture->fallbacks = xts_counter(test, "fallbacks");
	kunit_info(test, "%llu requests had SIMD switched off\n", fixture->fallbacks - before);
	KUNIT_EXPECT_GT_MSG(test, fixture->fallbacks, before,
			    "no fuzz test ran: is cryptomgr.fuzz_iterations 0?");
}

static struct kunit_case cases[] = {
	XTS_CASE(kernel_fuzz_tests_run_and_pass, xts_simd_paths),
	XTS_LONG_CASE(kernel_fuzz_tests_run_and_pass, xts_simd_paths),
	{}
};

XTS_SUITE(fuzz, cases);
