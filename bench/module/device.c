// SPDX-License-Identifier: GPL-2.0-only
/*
 * Time any skciphers and AEADs against each other, through the crypto API.
 *
 * Write a job to /dev/xts_aesni_bench, as one line, and read its samples from
 * the same descriptor.  docs/command.md has both formats.  What to measure and
 * what the samples mean are left to user space.
 */

#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "bench.h"

#define MAX_ROUNDS	1000
#define MAX_USECS	100000
#define MAX_LINE	SZ_4K

/* Room for MAX_ROUNDS samples of MAX_CIPHERS, at 64 bytes each, and the other lines. */
#define REPLY_SIZE	SZ_1M

struct session {
	struct bench_job job;
	loff_t pos;
	char reply[REPLY_SIZE];
};

/* Guards every session.  Two jobs at once would spoil each other's timings anyway. */
static DEFINE_MUTEX(bench_lock);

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

static int parse_job(struct bench_job *job, char *line)
{
	const char *problem;
	char *word;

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

static ssize_t device_write(struct file *file, const char __user *buf, size_t len, loff_t *unused)
{
	struct session *s = file->private_data;
	char *line;
	int err;

	if (len > MAX_LINE)
		return -E2BIG;
	line = memdup_user_nul(buf, len);
	if (IS_ERR(line))
		return PTR_ERR(line);

	err = mutex_lock_interruptible(&bench_lock);
	if (!err) {
		s->pos = 0;
		s->job = (struct bench_job) {
			.size = SZ_4K,
			.rounds = 10,
			.usecs = 1000,
			.reply = s->reply,
			.reply_size = sizeof(s->reply),
		};
		err = parse_job(&s->job, line) ?: bench_run(&s->job);
		mutex_unlock(&bench_lock);
	}
	kfree(line);
	return err ?: (ssize_t)len;
}

static ssize_t device_read(struct file *file, char __user *buf, size_t len, loff_t *unused)
{
	struct session *s = file->private_data;
	ssize_t ret;

	ret = mutex_lock_interruptible(&bench_lock);
	if (ret)
		return ret;
	ret = simple_read_from_buffer(buf, len, &s->pos, s->reply, s->job.reply_len);
	mutex_unlock(&bench_lock);
	return ret;
}

static int device_open(struct inode *inode, struct file *file)
{
	file->private_data = kvzalloc(sizeof(struct session), GFP_KERNEL);
	return file->private_data ? stream_open(inode, file) : -ENOMEM;
}

static int device_release(struct inode *inode, struct file *file)
{
	kvfree(file->private_data);
	return 0;
}

static const struct file_operations device_ops = {
	.owner		= THIS_MODULE,
	.open		= device_open,
	.release	= device_release,
	.write		= device_write,
	.read		= device_read,
};

static struct miscdevice bench_device = {
	.minor	= MISC_DYNAMIC_MINOR,
	.name	= KBUILD_MODNAME,
	.fops	= &device_ops,
	.mode	= 0600,
};
module_misc_device(bench_device);

MODULE_DESCRIPTION("Benchmark of crypto API drivers, for the xts-aesni command");
MODULE_LICENSE("GPL");
