/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the suites share.  They reach the driver as its users do: through the
 * crypto API, by driver name.
 */
#ifndef XTS_AESNI_KUNIT_HARNESS_H
#define XTS_AESNI_KUNIT_HARNESS_H

#include <crypto/aes.h>
#include <crypto/skcipher.h>
#include <kunit/test.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>

#include "compat.h"

#define XTS_MAX_KEY_SIZE	(2 * AES_MAX_KEY_SIZE)
#define XTS_SECTOR		512
#define XTS_POISON		0xa5

/* The sweeps go this far: two of the widest path's batches, and a remainder. */
#define XTS_SWEEP_END		1100

enum xts_dir { XTS_ENCRYPT, XTS_DECRYPT };

#define xts_for_each_dir(dir) \
	for (enum xts_dir dir = XTS_ENCRYPT; dir <= XTS_DECRYPT; dir++)
#define xts_for_each_keylen(keylen) \
	for (unsigned int keylen = 32; keylen <= XTS_MAX_KEY_SIZE; keylen += 16)

/* A request and its right answer. */
struct xts_vector {
	const u8 *key;
	unsigned int keylen;
	u8 iv[AES_BLOCK_SIZE];
	unsigned int len;
	const u8 *plain;
	const u8 *cipher;
};

static inline const u8 *xts_input(const struct xts_vector *vec, enum xts_dir dir)
{
	return dir == XTS_ENCRYPT ? vec->plain : vec->cipher;
}

static inline const u8 *xts_output(const struct xts_vector *vec, enum xts_dir dir)
{
	return dir == XTS_ENCRYPT ? vec->cipher : vec->plain;
}

/* fixture.c: a case runs once for each path, with a transform of its own. */

struct xts_path {
	const char *name;
	const char *driver;
	bool no_simd;
};

/**
 * struct xts_fixture - what a case finds in test->priv
 * @path: the path under test
 * @tfm: a transform of that path, with no key yet
 * @fallbacks: what the driver's count of software requests should be.  A case
 *	fails if it ends otherwise, so no path can pass on another's work.
 * @tainted: the kernel had warned before the case.  A new warning fails it.
 */
struct xts_fixture {
	const struct xts_path *path;
	struct crypto_sync_skcipher *tfm;
	u64 fallbacks;
	bool tainted;
};

static inline struct xts_fixture *xts_fixture(struct kunit *test)
{
	return test->priv;
}

static inline struct crypto_sync_skcipher *xts_tfm(struct kunit *test)
{
	return xts_fixture(test)->tfm;
}

XTS_GENERATOR(xts_all_paths);
XTS_GENERATOR(xts_simd_paths);
XTS_GENERATOR(xts_fallback_path);
int xts_case_init(struct kunit *test);
void xts_case_exit(struct kunit *test);

/* Under emulation, any case may take the second that KUnit calls slow.  Long ones run apart. */
#define XTS_CASE(name, paths) \
	KUNIT_CASE_PARAM_ATTR(name, paths, { .speed = KUNIT_SPEED_SLOW })
#define XTS_LONG_CASE(name, paths) \
	KUNIT_CASE_PARAM_ATTR(name, paths, { .speed = KUNIT_SPEED_VERY_SLOW })

#define XTS_SUITE(suite, cases)				\
	static struct kunit_suite suite##_suite = {	\
		.name = "xts_aesni_" #suite,		\
		.init = xts_case_init,			\
		.exit = xts_case_exit,			\
		.test_cases = cases,			\
	};						\
	kunit_test_suite(suite##_suite)

struct crypto_sync_skcipher *xts_new_tfm(struct kunit *test);
void xts_free_tfm(struct kunit *test, struct crypto_sync_skcipher *tfm);
void xts_setkey(struct kunit *test, struct crypto_sync_skcipher *tfm, const u8 *key,
		unsigned int keylen);
u64 xts_counter(struct kunit *test, const char *name);
void xts_run_on(struct kunit *test, unsigned int cpu);
void xts_need_two_cpus(struct kunit *test);
int xts_request(struct crypto_sync_skcipher *tfm, enum xts_dir dir, struct scatterlist *src,
		struct scatterlist *dst, unsigned int len, u8 *iv);
int xts_path_request(struct kunit *test, struct crypto_sync_skcipher *tfm, enum xts_dir dir,
		     struct scatterlist *src, struct scatterlist *dst, unsigned int len, u8 *iv);

/* reference.c: right answers, from the kernel's generic XTS. */

#define XTS_MAX_VECTOR		(SZ_64K + AES_BLOCK_SIZE)

int xts_reference_init(void);
void xts_reference_exit(void);
const u8 *xts_key(unsigned int n);
const u8 *xts_plaintext(void);
void xts_generic(struct kunit *test, const struct xts_vector *vec, u8 *data);
void xts_solve(struct kunit *test, struct xts_vector *vec);
struct xts_vector xts_vector(struct kunit *test, unsigned int keylen, unsigned int len);
void xts_set_tweak(struct xts_vector *vec, u128 tweak);
u128 xts_tweak(const struct xts_vector *vec);
void xts_set_iv(struct xts_vector *vec, u128 iv);

/* buffers.c: scatterlists of any shape, between unmapped pages. */

#define XTS_ARENA_SIZE		(48 * PAGE_SIZE)

/**
 * struct xts_shape - where a buffer lies, and how its scatterlist divides it
 * @offset: its distance from the unmapped page below
 * @at_end: measure @offset from the unmapped page above instead
 * @cuts: the lengths of the first entries, which may be zero
 * @ncuts: how many of @cuts there are
 * @rest: the length of each later entry, or zero for a single one
 * @gap: the distance between entries, or zero for a few bytes
 * @slack: bytes in the last entry beyond the request's length
 * @reversed: later entries lie at lower addresses
 * @chained: each entry is in a table of its own
 * @far: entries name the arena's first page, with offsets that go beyond it
 */
struct xts_shape {
	unsigned int offset;
	bool at_end;
	unsigned int cuts[8];
	unsigned int ncuts;
	unsigned int rest;
	unsigned int gap;
	unsigned int slack;
	bool reversed;
	bool chained;
	bool far;
};

#define XTS_SHAPE(...)	(&(const struct xts_shape){ __VA_ARGS__ })
#define XTS_CUTS(...)	.cuts = { __VA_ARGS__ }, .ncuts = COUNT_ARGS(__VA_ARGS__)

/* One page-aligned entry, as dm-crypt sends. */
extern const struct xts_shape xts_flat;
/* As a destination: the source's own scatterlist, or a second one like it. */
extern const struct xts_shape xts_in_place, xts_aliased;

int xts_buffers_init(void);
void xts_buffers_exit(void);
u8 *xts_arena(void);
void xts_check(struct kunit *test, struct crypto_sync_skcipher *tfm, const struct xts_vector *vec,
	       enum xts_dir dir, const struct xts_shape *src, const struct xts_shape *dst);
void xts_check_both(struct kunit *test, struct xts_vector vec, const struct xts_shape *src,
		    const struct xts_shape *dst);
void xts_sweep(struct kunit *test, unsigned int first, unsigned int last, bool every_key,
	       const struct xts_shape *src, const struct xts_shape *dst);

#endif
