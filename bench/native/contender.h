/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_CONTENDER_H
#define BENCH_CONTENDER_H

#include <linux/types.h>

#define PAGE_SIZE	4096

/* What a CPU has.  Each level includes those before it. */
enum level { SSE, AVX, VAES256, VAES512 };

/**
 * struct contender - one implementation of XTS-AES, with one key at a time
 * @name: a family and, after a space, a variant
 * @needs: the least CPU that runs it
 * @setkey: takes a key of 32 or 64 bytes, which will be used one way only
 * @crypt: does one data unit, the IV's encryption included; may overwrite @iv
 */
struct contender {
	const char *name;
	enum level needs;
	void (*setkey)(const u8 *key, unsigned int len, bool decrypt);
	void (*crypt)(const u8 *src, u8 *dst, unsigned int len, u8 *iv, bool decrypt);
};

/* Each ends with an empty entry.  The first library is the reference. */
extern const struct contender ours[], stock[], libraries[];

/* Yardsticks, in limit.S */
void multiply_chain(unsigned int multiplies), thunks(unsigned int count);
void rounds_16(unsigned int rounds), rounds_32(unsigned int rounds), rounds_64(unsigned int rounds);

#endif /* BENCH_CONTENDER_H */
