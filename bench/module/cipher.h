/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_CIPHER_H
#define BENCH_CIPHER_H

#include <crypto/aead.h>
#include <crypto/skcipher.h>
#include <linux/scatterlist.h>

#include "job.h"

#define TAG_SIZE	16

/* A buffer's scatterlists, one for each request.  They are built before the clock starts. */
struct bench_lists {
	struct scatterlist *first[PASS_REQUESTS];
	/* Data and a tag for each request, and one more at each page boundary. */
	struct scatterlist entries[2 * PASS_REQUESTS + PASS_SIZE / PAGE_SIZE];
};

/* What one CPU works on. */
struct bench_buffers {
	u8 *plain;
	u8 *encrypted;
	u8 *decrypted;
	u8 tags[PASS_REQUESTS][TAG_SIZE];
	__le64 iv[4];
	struct bench_lists plain_sg, encrypted_sg, decrypted_sg;
	struct crypto_wait wait;
	struct skcipher_request *skcipher_req;
	struct aead_request *aead_req;
};

int bench_open(struct bench_job *job, struct bench_cipher *c);
void bench_close(struct bench_cipher *c);
unsigned int bench_context_size(const struct bench_cipher *c);
int bench_attach(const struct bench_job *job, const struct bench_cipher *c,
		 struct bench_buffers *b);
void bench_detach(struct bench_buffers *b);
unsigned int bench_pass_length(const struct bench_job *job);
int bench_pass(const struct bench_job *job, const struct bench_cipher *c,
	       struct bench_buffers *b, enum bench_op op);

#endif
