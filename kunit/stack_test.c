// SPDX-License-Identifier: GPL-2.0-only
/*
 * The software AES leaves nothing on the stack that depends on the key, as this
 * kernel's compiler built it.  The proof says the same of the assembly.
 */
#include <asm/fpu/api.h>

#include "harness.h"

#define WORDS	(SZ_8K / sizeof(long))

/* Every run uses the same addresses, so that only the key tells them apart. */
struct run {
	struct crypto_sync_skcipher *tfm;
	u8 key[XTS_MAX_KEY_SIZE];
	u8 iv[AES_BLOCK_SIZE];
	u8 data[XTS_SECTOR + 1];
	struct scatterlist sg;
	unsigned long stack[WORDS], left[3][WORDS];
};

static int set_key(struct run *run)
{
	return crypto_sync_skcipher_setkey(run->tfm, run->key, sizeof(run->key));
}

static int encrypt(struct run *run)
{
	return xts_request(run->tfm, XTS_ENCRYPT, &run->sg, &run->sg, sizeof(run->data), run->iv);
}

static int decrypt(struct run *run)
{
	return xts_request(run->tfm, XTS_DECRYPT, &run->sg, &run->sg, sizeof(run->data), run->iv);
}

/* Do @step with the FPU taken, and copy what it left below this frame. */
static noinline int record(struct run *run, int (*step)(struct run *run))
{
	unsigned long *below = (unsigned long *)current_stack_pointer - WORDS;
	int err;

	kernel_fpu_begin();
	local_irq_disable();
	for (int i = 0; i < WORDS; i++)
		WRITE_ONCE(below[i], 0);
	err = step(run);
	for (int i = 0; i < WORDS; i++)
		run->stack[i] = READ_ONCE(below[i]);
	local_irq_enable();
	kernel_fpu_end();
	return err;
}

static void check_stack(struct kunit *test, int (*step)(struct run *run))
{
	struct run *run = kunit_kzalloc(test, sizeof(*run), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, run);
	run->tfm = xts_tfm(test);
	sg_init_one(&run->sg, run->data, sizeof(run->data));
	xts_run_on(test, 0);

	/* One key twice shows which words vary anyway.  Then comes another. */
	for (int n = 0; n < 3; n++) {
		memcpy(run->key, xts_key(n / 2), sizeof(run->key));
		memset(run->data, 0, sizeof(run->data));
		KUNIT_ASSERT_EQ(test, set_key(run), 0);
		KUNIT_ASSERT_EQ(test, record(run, step), 0);
		memcpy(run->left[n], run->stack, sizeof(run->stack));
		xts_fixture(test)->fallbacks += step != set_key;
	}

	KUNIT_ASSERT_NOT_NULL(test, memchr_inv(run->stack, 0, sizeof(run->stack)));
	for (int i = 0; i < WORDS; i++)
		KUNIT_ASSERT_TRUE_MSG(test, run->left[0][i] != run->left[1][i] ||
					    run->left[1][i] == run->left[2][i],
				      "%zu bytes down", (WORDS - i) * sizeof(long));
}

static void setkey_leaves_nothing(struct kunit *test)
{
	check_stack(test, set_key);
}

static void requests_leave_nothing(struct kunit *test)
{
	check_stack(test, encrypt);
	check_stack(test, decrypt);
}

static struct kunit_case cases[] = {
	XTS_CASE(setkey_leaves_nothing, xts_fallback_path),
	XTS_CASE(requests_leave_nothing, xts_fallback_path),
	{}
};

XTS_SUITE(stack, cases);
