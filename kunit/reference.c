// SPDX-License-Identifier: GPL-2.0-only
/* Seeded keys and data, and the answers that the kernel's generic XTS gives for them. */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/prandom.h>
#include <linux/slab.h>
#include <linux/unaligned.h>

#include "harness.h"

static struct crypto_sync_skcipher *generic;
static u8 keys[4][XTS_MAX_KEY_SIZE];
static u8 *plaintext;

/* The generic code is the slow part of a run, so all paths and suites share its answers. */
static DEFINE_HASHTABLE(answers, 12);

struct question {
	u32 keylen, len;
	u8 key[XTS_MAX_KEY_SIZE], iv[AES_BLOCK_SIZE];
};

struct answer {
	struct hlist_node node;
	struct question question;
	u8 cipher[];
};

const u8 *xts_key(unsigned int n)
{
	return keys[n];
}

/* XTS_MAX_VECTOR bytes, which a scatterlist can map. */
const u8 *xts_plaintext(void)
{
	return plaintext;
}

/* Encrypt @vec->len bytes of @data in place, under @vec's key and IV. */
void xts_generic(struct kunit *test, const struct xts_vector *vec, u8 *data)
{
	struct scatterlist sg;
	u8 iv[AES_BLOCK_SIZE];

	memcpy(iv, vec->iv, sizeof(iv));
	sg_init_one(&sg, data, vec->len);
	xts_setkey(test, generic, vec->key, vec->keylen);
	KUNIT_ASSERT_EQ(test, xts_request(generic, XTS_ENCRYPT, &sg, &sg, vec->len, iv), 0);
}

/* Give @vec a plaintext and a ciphertext, which last as long as the module. */
void xts_solve(struct kunit *test, struct xts_vector *vec)
{
	struct question question = { .keylen = vec->keylen, .len = vec->len };
	struct answer *answer;
	u32 hash;

	KUNIT_ASSERT_LE(test, vec->len, XTS_MAX_VECTOR);
	memcpy(question.key, vec->key, vec->keylen);
	memcpy(question.iv, vec->iv, sizeof(question.iv));
	hash = jhash2((u32 *)&question, sizeof(question) / sizeof(u32), 0);
	hash_for_each_possible(answers, answer, node, hash) {
		if (!memcmp(&answer->question, &question, sizeof(question)))
			break;
	}
	if (!answer) {
		answer = kmalloc(struct_size(answer, cipher, vec->len), GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, answer);
		answer->question = question;
		hash_add(answers, &answer->node, hash);
		xts_generic(test, vec, memcpy(answer->cipher, plaintext, vec->len));
	}
	vec->plain = plaintext;
	vec->cipher = answer->cipher;
}

/* The vector of this length under xts_key(0).  Each has its own IV. */
struct xts_vector xts_vector(struct kunit *test, unsigned int keylen, unsigned int len)
{
	struct xts_vector vec = { .key = keys[0], .keylen = keylen, .len = len };

	memcpy(vec.iv, plaintext + (len + keylen) % PAGE_SIZE, sizeof(vec.iv));
	xts_solve(test, &vec);
	return vec;
}

void xts_set_iv(struct xts_vector *vec, u128 iv)
{
	put_unaligned_le64(iv, vec->iv);
	put_unaligned_le64(iv >> 64, vec->iv + 8);
}

static void expand_tweak_key(struct aes_key *aes, const struct xts_vector *vec)
{
	WARN_ON(aes_preparekey(aes, vec->key + vec->keylen / 2, vec->keylen / 2));
}

/* Choose the IV that gives the first block this tweak. */
void xts_set_tweak(struct xts_vector *vec, u128 tweak)
{
	struct aes_key aes;

	expand_tweak_key(&aes, vec);
	xts_set_iv(vec, tweak);
	aes_decrypt(&aes, vec->iv, vec->iv);
}

/* The first block's tweak. */
u128 xts_tweak(const struct xts_vector *vec)
{
	struct aes_key aes;
	u8 tweak[AES_BLOCK_SIZE];

	expand_tweak_key(&aes, vec);
	aes_encrypt(&aes, tweak, vec->iv);
	return (u128)get_unaligned_le64(tweak + 8) << 64 | get_unaligned_le64(tweak);
}

int xts_reference_init(void)
{
	struct rnd_state random;

	generic = crypto_alloc_sync_skcipher(XTS_GENERIC, 0, 0);
	if (IS_ERR(generic))
		return PTR_ERR(generic);

	plaintext = kmalloc(XTS_MAX_VECTOR, GFP_KERNEL);
	if (!plaintext) {
		crypto_free_sync_skcipher(generic);
		return -ENOMEM;
	}
	prandom_seed_state(&random, 1619);
	prandom_bytes_state(&random, keys, sizeof(keys));
	prandom_bytes_state(&random, plaintext, XTS_MAX_VECTOR);
	return 0;
}

void xts_reference_exit(void)
{
	struct answer *answer;
	struct hlist_node *next;
	unsigned int bucket;

	hash_for_each_safe(answers, bucket, next, answer, node)
		kfree(answer);
	kfree(plaintext);
	crypto_free_sync_skcipher(generic);
}
