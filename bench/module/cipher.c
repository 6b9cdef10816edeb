// SPDX-License-Identifier: GPL-2.0-only
/* Everything that calls the crypto API, for skciphers and AEADs alike. */

#include <linux/slab.h>

#include "cipher.h"

static int alloc_transform(struct bench_cipher *c, const char *name, u32 type)
{
	if (c->is_aead) {
		struct crypto_aead *tfm = crypto_alloc_aead(name, type, type);

		if (IS_ERR(tfm))
			return PTR_ERR(tfm);
		c->aead = tfm;
		c->alg = crypto_aead_tfm(tfm)->__crt_alg;
	} else {
		struct crypto_skcipher *tfm = crypto_alloc_skcipher(name, type, type);

		if (IS_ERR(tfm))
			return PTR_ERR(tfm);
		c->skcipher = tfm;
		c->alg = crypto_skcipher_tfm(tfm)->__crt_alg;
	}
	return 0;
}

static int set_key(const struct bench_job *job, const struct bench_cipher *c)
{
	if (c->is_aead)
		return crypto_aead_setkey(c->aead, job->key, c->key_size);
	return crypto_skcipher_setkey(c->skcipher, job->key, c->key_size);
}

/* Call bench_close() afterwards, even if this fails. */
int bench_open(struct bench_job *job, struct bench_cipher *c)
{
	unsigned int iv_size;
	int err;

	err = alloc_transform(c, c->name, 0);
	if (err) {
		bench_reply(job, "error the kernel cannot provide %s\n", c->name);
		return err;
	}

	iv_size = c->is_aead ? crypto_aead_ivsize(c->aead) : crypto_skcipher_ivsize(c->skcipher);
	if (iv_size > sizeof_field(struct bench_buffers, iv) ||
	    (c->is_aead && crypto_aead_setauthsize(c->aead, TAG_SIZE))) {
		bench_reply(job, "error %s has an unusual IV or tag\n", c->name);
		return -EINVAL;
	}

	err = set_key(job, c);
	if (err)
		bench_reply(job, "error %s refuses a %u-byte key\n", c->name, c->key_size);
	return err;
}

void bench_close(struct bench_cipher *c)
{
	if (c->aead)
		crypto_free_aead(c->aead);
	if (c->skcipher)
		crypto_free_skcipher(c->skcipher);
}

/*
 * Where a driver is the kernel's SIMD wrapper, its own context is a pointer,
 * and the keys are in that of an internal driver named __NAME.  Count both.
 */
unsigned int bench_context_size(const struct bench_cipher *c)
{
	struct bench_cipher inner = { .is_aead = c->is_aead };
	unsigned int size = c->alg->cra_ctxsize;
	char name[CRYPTO_MAX_ALG_NAME + 2];

	if (!(c->alg->cra_flags & CRYPTO_ALG_ASYNC) || strchr(c->alg->cra_driver_name, '('))
		return size;

	snprintf(name, sizeof(name), "__%s", c->alg->cra_driver_name);
	if (!alloc_transform(&inner, name, CRYPTO_ALG_INTERNAL))
		size += inner.alg->cra_ctxsize;
	bench_close(&inner);
	return size;
}

/* Describe one request's data, then its tag if it has one.  Returns the next entry. */
static struct scatterlist *map(const struct bench_job *job, struct scatterlist *sg, u8 *data,
			       u8 *tag)
{
	unsigned int left = job->size, entries = 1;

	if (job->shape == SHAPE_AF_ALG)
		entries = DIV_ROUND_UP(offset_in_page(data) + left, PAGE_SIZE);
	sg_init_table(sg, entries + !!tag);

	while (--entries) {
		unsigned int len = PAGE_SIZE - offset_in_page(data);

		sg_set_buf(sg++, data, len);
		data += len;
		left -= len;
	}
	sg_set_buf(sg++, data, left);
	if (tag)
		sg_set_buf(sg++, tag, TAG_SIZE);
	return sg;
}

static void map_pass(const struct bench_job *job, struct bench_lists *lists, u8 *data,
		     u8 (*tags)[TAG_SIZE])
{
	struct scatterlist *sg = lists->entries;
	unsigned int i;

	for (i = 0; i < bench_pass_length(job); i++) {
		lists->first[i] = sg;
		sg = map(job, sg, data + i * job->size, tags ? tags[i] : NULL);
	}
}

/* Give the buffers scatterlists and a request for this cipher. */
int bench_attach(const struct bench_job *job, const struct bench_cipher *c,
		 struct bench_buffers *b)
{
	map_pass(job, &b->plain_sg, b->plain, NULL);
	map_pass(job, &b->encrypted_sg, b->encrypted, c->is_aead ? b->tags : NULL);
	map_pass(job, &b->decrypted_sg, b->decrypted, NULL);

	crypto_init_wait(&b->wait);
	if (c->is_aead)
		b->aead_req = aead_request_alloc(c->aead, GFP_KERNEL);
	else
		b->skcipher_req = skcipher_request_alloc(c->skcipher, GFP_KERNEL);
	return b->aead_req || b->skcipher_req ? 0 : -ENOMEM;
}

void bench_detach(struct bench_buffers *b)
{
	aead_request_free(b->aead_req);
	skcipher_request_free(b->skcipher_req);
	b->aead_req = NULL;
	b->skcipher_req = NULL;
}

static u64 sector_of(const struct bench_job *job, unsigned int request)
{
	/* LUKS counts in 512-byte steps, whatever the size of its sectors. */
	if (job->shape == SHAPE_CONSECUTIVE)
		return request * DIV_ROUND_UP(job->size, 512);
	return request * 1000003ULL;
}

static int crypt_one(const struct bench_job *job, const struct bench_cipher *c,
		     struct bench_buffers *b, unsigned int request, bool encrypt)
{
	u32 flags = CRYPTO_TFM_REQ_MAY_BACKLOG;
	struct scatterlist *src = b->encrypted_sg.first[request], *dst = src;
	u64 sector = sector_of(job, request);
	int err;

	if (job->shape == SHAPE_AF_ALG)
		flags |= CRYPTO_TFM_REQ_MAY_SLEEP;

	if (!job->in_place && encrypt)
		src = b->plain_sg.first[request];
	if (!job->in_place && !encrypt)
		dst = b->decrypted_sg.first[request];

	/* A driver may have changed the IV.  A call to memset() would show in the timings. */
	b->iv[1] = 0;
	b->iv[2] = 0;
	b->iv[3] = 0;
	if (c->is_aead) {
		struct aead_request *req = b->aead_req;

		/* CCM reads the size of its length field from the first byte. */
		b->iv[0] = cpu_to_le64(sector << 8 | 3);
		aead_request_set_callback(req, flags, crypto_req_done, &b->wait);
		aead_request_set_ad(req, 0);
		aead_request_set_crypt(req, src, dst, job->size + (encrypt ? 0 : TAG_SIZE),
				       (u8 *)b->iv);
		err = encrypt ? crypto_aead_encrypt(req) : crypto_aead_decrypt(req);
	} else {
		struct skcipher_request *req = b->skcipher_req;

		b->iv[0] = cpu_to_le64(sector);
		skcipher_request_set_callback(req, flags, crypto_req_done, &b->wait);
		skcipher_request_set_crypt(req, src, dst, job->size, b->iv);
		err = encrypt ? crypto_skcipher_encrypt(req) : crypto_skcipher_decrypt(req);
	}
	return crypto_wait_req(err, &b->wait);
}

/* The number of requests in a pass, or of keys set. */
unsigned int bench_pass_length(const struct bench_job *job)
{
	return min(PASS_SIZE / job->size, PASS_REQUESTS);
}

/*
 * Out of place, data goes from ->plain to ->encrypted and on to ->decrypted.
 * In place, it stays in ->encrypted.
 */
int bench_pass(const struct bench_job *job, const struct bench_cipher *c,
	       struct bench_buffers *b, enum bench_op op)
{
	unsigned int i, length = bench_pass_length(job);
	int err = 0;

	for (i = 0; i < length && !err; i++)
		err = op == OP_SETKEY ? set_key(job, c) : crypt_one(job, c, b, i, op == OP_ENCRYPT);
	return err;
}
