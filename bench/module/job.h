/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include <linux/sizes.h>
#include <linux/types.h>

#define MAX_CIPHERS	16
#define MAX_KEY_SIZE	64
#define MAX_DISKS	8

/*
 * A cipher's unit of work is a pass: one 64 KiB bio's worth of requests, on
 * buffers that stay in the cache.  Small requests fill only part of it.
 */
#define PASS_SIZE	SZ_64K
#define PASS_REQUESTS	128U

enum bench_op { OP_ENCRYPT, OP_DECRYPT, OP_SETKEY, OP_READ, OP_WRITE };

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

/* A job times either ciphers or disks. */
struct bench_job {
	enum bench_op op;
	unsigned int rounds;
	unsigned int usecs;

	struct bench_cipher ciphers[MAX_CIPHERS];
	unsigned int nr_ciphers;
	u8 key[MAX_KEY_SIZE];
	enum bench_shape shape;
	unsigned int size;
	bool in_place;
	bool all_cpus;

	unsigned int disks[MAX_DISKS];	/* the caller's descriptors */
	unsigned int nr_disks;
	unsigned int bio_size;
	unsigned int depth;
	unsigned int pool_mib;
	bool cold;
	bool folios;
	bool files;			/* in User-Mode Linux, the disks may be files */

	char *reply;
	size_t reply_size;
	size_t reply_len;
};

int bench_parse(struct bench_job *job, char *line);
__printf(2, 3) void bench_reply(struct bench_job *job, const char *fmt, ...);

#endif
