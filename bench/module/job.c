// SPDX-License-Identifier: GPL-2.0-only
/* A job's text: the line that asks for it, and the reply. */

#include <linux/crypto.h>
#include <linux/kernel.h>
#include <linux/mm.h>
#include <linux/string.h>

#include "job.h"

#define MAX_ROUNDS	1000
#define MAX_USECS	100000
#define MAX_BIO_SIZE	SZ_1M
#define MAX_DEPTH	64
#define MAX_POOL_MIB	4096

void bench_reply(struct bench_job *job, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	job->reply_len += vscnprintf(job->reply + job->reply_len, job->reply_size - job->reply_len,
				     fmt, args);
	va_end(args);
}

static bool parse_number(const char *text, unsigned int low, unsigned int high, unsigned int *n)
{
	return !kstrtouint(text, 10, n) && *n >= low && *n <= high;
}

/* KEY_SIZE:NAME */
static bool parse_cipher(struct bench_job *job, char *text, bool is_aead)
{
	const char *key_size = strsep(&text, ":");
	struct bench_cipher *c;

	if (job->nr_ciphers == MAX_CIPHERS || !text || !*text ||
	    strlen(text) >= CRYPTO_MAX_ALG_NAME)
		return false;
	c = &job->ciphers[job->nr_ciphers++];
	c->name = text;
	c->is_aead = is_aead;
	return parse_number(key_size, 1, MAX_KEY_SIZE, &c->key_size);
}

static bool parse_option(struct bench_job *job, const char *name, char *value)
{
	static const char * const ops[] = {
		[OP_ENCRYPT] = "encrypt",
		[OP_DECRYPT] = "decrypt",
		[OP_SETKEY] = "setkey",
		[OP_READ] = "read",
		[OP_WRITE] = "write",
	};
	static const char * const shapes[] = {
		[SHAPE_CONSECUTIVE] = "consecutive",
		[SHAPE_SCATTERED] = "scattered",
		[SHAPE_AF_ALG] = "af_alg",
	};
	int index;

	if (!strcmp(name, "skcipher"))
		return parse_cipher(job, value, false);
	if (!strcmp(name, "aead"))
		return parse_cipher(job, value, true);
	if (!strcmp(name, "size"))
		return parse_number(value, 16, PASS_SIZE, &job->size);
	if (!strcmp(name, "rounds"))
		return parse_number(value, 0, MAX_ROUNDS, &job->rounds);
	if (!strcmp(name, "usecs"))
		return parse_number(value, 1, MAX_USECS, &job->usecs);
	if (!strcmp(name, "in_place"))
		return !kstrtobool(value, &job->in_place);
	if (!strcmp(name, "all_cpus"))
		return !kstrtobool(value, &job->all_cpus);
	if (!strcmp(name, "disk"))
		return job->nr_disks < MAX_DISKS &&
		       parse_number(value, 0, INT_MAX, &job->disks[job->nr_disks++]);
	if (!strcmp(name, "bio_size"))
		return parse_number(value, PAGE_SIZE, MAX_BIO_SIZE, &job->bio_size) &&
		       PAGE_ALIGNED(job->bio_size);
	if (!strcmp(name, "depth"))
		return parse_number(value, 1, MAX_DEPTH, &job->depth);
	if (!strcmp(name, "pool_mib"))
		return parse_number(value, 1, MAX_POOL_MIB, &job->pool_mib);
	if (!strcmp(name, "cold"))
		return !kstrtobool(value, &job->cold);
	if (!strcmp(name, "folios"))
		return !kstrtobool(value, &job->folios);
	if (IS_ENABLED(CONFIG_UML) && !strcmp(name, "files"))
		return !kstrtobool(value, &job->files);
	if (!strcmp(name, "op")) {
		index = match_string(ops, ARRAY_SIZE(ops), value);
		job->op = index;
		return index >= 0;
	}
	if (!strcmp(name, "shape")) {
		index = match_string(shapes, ARRAY_SIZE(shapes), value);
		job->shape = index;
		return index >= 0;
	}
	return false;
}

/* Why the options make no sense together, or NULL. */
static const char *conflict(const struct bench_job *job)
{
	unsigned int i;

	if (job->op == OP_READ || job->op == OP_WRITE)
		return job->nr_disks && !job->nr_ciphers ? NULL : "read and write are for disks alone";
	if (job->nr_disks)
		return "a disk takes op=read or op=write";
	if (!job->nr_ciphers)
		return "the job names no cipher";
	if (job->op == OP_SETKEY && job->all_cpus)
		return "a transform takes its key on one CPU at a time";
	for (i = 0; i < job->nr_ciphers; i++) {
		if (job->ciphers[i].is_aead && job->in_place)
			return "an AEAD cannot be timed in place";
	}
	return NULL;
}

/* The job keeps pointers into @line. */
int bench_parse(struct bench_job *job, char *line)
{
	const char *problem;
	char *word;

	job->rounds = 10;
	job->usecs = 1000;
	job->size = SZ_4K;
	job->bio_size = SZ_128K;
	job->depth = 8;
	job->pool_mib = 256;

	while ((word = strsep(&line, " \t\r\n"))) {
		const char *name = strsep(&word, "=");

		if (!*name && !word)
			continue;
		if (!word || !parse_option(job, name, word)) {
			bench_reply(job, "error bad option or value: %s\n", name);
			return -EINVAL;
		}
	}

	problem = conflict(job);
	if (problem) {
		bench_reply(job, "error %s\n", problem);
		return -EINVAL;
	}
	return 0;
}
