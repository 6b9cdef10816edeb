/* SPDX-License-Identifier: GPL-2.0-only */
/* xts(aes) through AF_ALG.  A failed call returns -1 and sets errno. */
#ifndef TRANSFORM_H
#define TRANSFORM_H

#include <linux/if_alg.h>
#include <stddef.h>
#include <stdint.h>

#define IV_SIZE 16
#define SAMPLE_SIZE 1024

struct request {
	uint32_t op;		/* ALG_OP_ENCRYPT or ALG_OP_DECRYPT */
	const uint8_t *iv;
	const uint8_t *in;
	uint8_t *out;
	size_t len;
	size_t split;		/* where @out is cut into two entries */
};

/* Returns a socket, bound to whichever driver ranks first. */
int transform_open(void);
int transform_set_key(int tfm, const uint8_t *key, size_t len);
int transform_run(int tfm, const struct request *req);

/* A transform's whole life: set-up, two consecutive fixed sectors, release. */
int encrypt_sample(uint8_t out[SAMPLE_SIZE]);

#endif
