// SPDX-License-Identifier: GPL-2.0-only
/*
 * measure SAMPLES < CASES
 *
 * Each line of input is a case: AES key bits, "encrypt", "decrypt" or "setkey",
 * bytes, "warm" or "dram", and "consecutive" or "scattered".  For each, print a
 * JSON object of cycles per call, by contender.  "limit" is the cycles that the
 * call's AES rounds take on their own, and "thunk" those of one thunk.
 *
 * Contenders take turns in short samples, so that they share whatever the
 * machine is doing, and each is given its tenth percentile.
 */
#define _GNU_SOURCE
#include <err.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <x86intrin.h>

#include "contender.h"

#define MAX_LEN		65536
#define MAX_CONTENDERS	16
#define MAX_SAMPLES	10000
#define SAMPLE_BYTES	16384
#define MAX_CALLS	64
#define DRAM_BYTES	(512 << 20)	/* each way; more than any cache */
#define YARDSTICK	6144		/* multiplies, rounds or thunks in a sample */
#define WAKING_ROUNDS	120000		/* 20 us or more */

struct bench_case {
	unsigned int bits, len;
	bool setkey, decrypt, dram, consecutive;
};

static const struct contender *contenders[MAX_CONTENDERS];
static int nr_contenders;
static u8 key[64], *input, *output;

static enum level cpu_level(void)
{
	if (!__builtin_cpu_supports("aes"))
		errx(1, "this CPU has no AES-NI");
	if (!__builtin_cpu_supports("avx"))
		return SSE;
	if (!__builtin_cpu_supports("vaes") || !__builtin_cpu_supports("avx2"))
		return AVX;
	return __builtin_cpu_supports("avx512vbmi2") ? VAES512 : VAES256;
}

static void enlist(const struct contender *list)
{
	for (; list->name; list++)
		if (list->needs <= cpu_level())
			contenders[nr_contenders++] = list;
}

static void fill(u8 *bytes, size_t len)
{
	while (len--)
		*bytes++ = rand();
}

static u8 *allocate(void)
{
	u8 *bytes = aligned_alloc(2 << 20, DRAM_BYTES);

	if (!bytes)
		err(1, "no memory for the buffers");
	/* The kernel's own map of memory has huge pages too. */
	madvise(bytes, DRAM_BYTES, MADV_HUGEPAGE);
	memset(bytes, 0x5a, DRAM_BYTES);
	return bytes;
}

/* Key every contender, and compare it with the reference on three sectors. */
static void prepare(const struct bench_case *c)
{
	static u8 expected[MAX_LEN];
	unsigned int len = c->setkey ? 512 : c->len;

	fill(key, sizeof(key));
	fill(input, len);
	for (int i = 0; i < nr_contenders; i++)
		contenders[i]->setkey(key, c->bits / 4, c->decrypt);

	for (u64 sector = 0xfffffffe; sector <= 0x100000000; sector++) {
		for (int i = 0; i < nr_contenders; i++) {
			u64 iv[2] = { sector };

			memset(output, 0, len);
			contenders[i]->crypt(input, i ? output : expected, len, (u8 *)iv, c->decrypt);
			if (i && memcmp(output, expected, len))
				errx(1, "%s disagrees with %s at %u bytes", contenders[i]->name,
				     contenders[0]->name, len);
		}
	}
}

static u64 ticks(void)
{
	u64 now;

	_mm_lfence();
	now = __rdtsc();
	_mm_lfence();
	return now;
}

/* Ticks per call.  As in the kernel, one call may overlap the next. */
static double sample(const struct contender *who, const struct bench_case *c)
{
	static u64 sector, dram_at;
	unsigned int calls = c->len > SAMPLE_BYTES / MAX_CALLS ? SAMPLE_BYTES / c->len : MAX_CALLS;
	u8 *src[MAX_CALLS], *dst[MAX_CALLS];
	u64 iv[MAX_CALLS][2], start;

	/* An IV stored just before the call would stall stock's load of it. */
	calls = calls ?: 1;
	for (unsigned int i = 0; i < calls; i++) {
		iv[i][0] = sector += c->consecutive ? 1 : 1000003;
		iv[i][1] = 0;
		src[i] = dst[i] = input + i * c->len;
		if (c->dram) {
			/* A bio's pages lie anywhere. */
			dram_at += c->len;
			if (dram_at % PAGE_SIZE == 0)
				dram_at = (dram_at + 16330 * PAGE_SIZE) % DRAM_BYTES;
			src[i] = input + dram_at;
			dst[i] = output + dram_at;
		}
	}

	start = ticks();
	for (unsigned int i = 0; i < calls; i++) {
		if (c->setkey)
			who->setkey(key, c->bits / 4, false);
		else
			who->crypt(src[i], dst[i], c->len, (u8 *)iv[i], c->decrypt);
	}
	return (double)(ticks() - start) / calls;
}

static double sample_yardstick(void (*yardstick)(unsigned int count))
{
	u64 start = ticks();

	yardstick(YARDSTICK);
	return (double)(ticks() - start) / YARDSTICK;
}

/*
 * Ticks for a round of one byte, at this CPU's best width.  That need not be its
 * widest, which may lower the clock.  Intel's wide units also run slowly for some
 * microseconds after a rest, so wake them first.
 */
static double sample_rounds(void)
{
	static void (*const rounds[])(unsigned int count) = { rounds_16, rounds_32, rounds_64 };
	int widths = cpu_level() == VAES512 ? 3 : cpu_level() == VAES256 ? 2 : 1;
	double best = INFINITY;

	for (int i = 0; i < widths; i++) {
		rounds[i](WAKING_ROUNDS);
		best = MIN(best, sample_yardstick(rounds[i]) / (16 << i));
	}
	return best;
}

static int compare(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

static double tenth_percentile(double *values, int count)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count / 10];
}

static void measure(const struct bench_case *c, int samples)
{
	static double multiply[MAX_SAMPLES], round[MAX_SAMPLES], thunk[MAX_SAMPLES];
	static double times[MAX_CONTENDERS][MAX_SAMPLES];
	double cycle;

	prepare(c);
	for (int s = 0; s < samples; s++) {
		thunk[s] = sample_yardstick(thunks);
		multiply[s] = sample_yardstick(multiply_chain);
		round[s] = sample_rounds();
		for (int i = 0; i < nr_contenders; i++) {
			/* The first of two wakes the vector units and warms the code. */
			sample(contenders[i], c);
			times[i][s] = sample(contenders[i], c);
		}
	}

	cycle = tenth_percentile(multiply, samples) / 3;
	printf("{\"limit\": %.1f",
	       tenth_percentile(round, samples) / cycle * (c->bits / 32 + 6) * c->len);
	printf(", \"thunk\": %.1f", tenth_percentile(thunk, samples) / cycle);
	for (int i = 0; i < nr_contenders; i++)
		printf(", \"%s\": %.1f", contenders[i]->name,
		       tenth_percentile(times[i], samples) / cycle);
	puts("}");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	int samples = argc == 2 ? atoi(argv[1]) : 0;
	char operation[16], cache[16], order[16];
	struct bench_case c;
	cpu_set_t cpu;

	if (samples < 1 || samples > MAX_SAMPLES)
		errx(2, "the number of samples must be from 1 to %d", MAX_SAMPLES);

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	if (sched_setaffinity(0, sizeof(cpu), &cpu))
		err(1, "cannot keep to one CPU");

	enlist(libraries);
	enlist(stock);
	enlist(ours);
	input = allocate();
	output = allocate();

	while (scanf("%u %15s %u %15s %15s", &c.bits, operation, &c.len, cache, order) == 5) {
		c.setkey = !strcmp(operation, "setkey");
		c.decrypt = !strcmp(operation, "decrypt");
		c.dram = !strcmp(cache, "dram");
		c.consecutive = !strcmp(order, "consecutive");
		measure(&c, samples);
	}
	return 0;
}
