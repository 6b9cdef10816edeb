/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef XTS_AESNI_BENCH_H
#define XTS_AESNI_BENCH_H

#include <crypto/aead.h>
#include <crypto/skcipher.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>

#define MAX_CIPHERS	16
#define MAX_KEY_SIZE	64
#define TAG_SIZE	16

/*
 * The unit of work is a pass: one 64 KiB bio's worth of requests, on buffers
 * that stay in the cache.  Small requests fill only part of it.
 */
#define PASS_SIZE	SZ_64K
#define PASS_REQUESTS	128U

enum bench_op { OP_ENCRYPT, OP_DECRYPT, OP_SETKEY };

enum bench_shape {
	SHAPE_CONSECUTIVE,	/* dm-crypt: one entry, sector after sector */
	SHAPE_SCATTERED,	/* dm-crypt: one entry, unrelated sectors */
	SHAPE_AF_ALG,		/* an entry for each page */
};

/* One contender.  As in dm-crypt, all CPUs share its transform. */
struct bench_cipher {
	const char *name;
	unsigned int key_size;
	bool is_aead;
	struct crypto_skcipher *skcipher;
	struct crypto_aead *aead;
	struct crypto_alg *alg;
	unsigned int passes;	/* in a sample */
};

struct bench_job {
	struct bench_cipher ciphers[MAX_CIPHERS];
	unsigned int nr_ciphers;
	u8 key[MAX_KEY_SIZE];

	enum bench_op op;
	enum bench_shape shape;
	unsigned int size;
	bool in_place;
	bool all_cpus;
	unsigned int rounds;
	unsigned int usecs;

	char *reply;
	size_t reply_size;
	size_t reply_len;
};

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

/* device.c */
__printf(2, 3) void bench_reply(struct bench_job *job, const char *fmt, ...);

/* job.c */
int bench_run(struct bench_job *job);

/* cipher.c */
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
