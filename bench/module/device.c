// SPDX-License-Identifier: GPL-2.0-only
/*
 * Time skciphers and AEADs against each other through the crypto API, or
 * dm-crypt mappings against each other on a disk that costs nothing.
 *
 * Write a job to /dev/xts_aesni_bench, as one line, and read its samples from
 * the same descriptor.  docs/compare.md has both formats.  What to measure and
 * what the samples mean are left to user space.
 */

#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "cipher_job.h"
#include "disk_job.h"
#include "null_disk.h"

#define MAX_LINE	SZ_4K

/* Room for 1000 rounds of MAX_CIPHERS, at 64 bytes each, and the other lines. */
#define REPLY_SIZE	SZ_1M

struct session {
	struct bench_job job;
	struct bench_pool pool;
	loff_t pos;
	char reply[REPLY_SIZE];
};

/* Guards every session.  Two jobs at once would spoil each other's timings anyway. */
static DEFINE_MUTEX(bench_lock);

static int run(struct session *s)
{
	if (s->job.nr_disks)
		return bench_time_disks(&s->job, &s->pool);
	return bench_time_ciphers(&s->job);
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
			.reply = s->reply,
			.reply_size = sizeof(s->reply),
		};
		err = bench_parse(&s->job, line) ?: run(s);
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
	struct session *s = file->private_data;

	bench_pool_free(&s->pool);
	kvfree(s);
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

static int __init bench_init(void)
{
	int err = null_disk_add();

	if (err)
		return err;
	err = misc_register(&bench_device);
	if (err)
		null_disk_remove();
	return err;
}
module_init(bench_init);

static void __exit bench_exit(void)
{
	misc_deregister(&bench_device);
	null_disk_remove();
}
module_exit(bench_exit);

MODULE_DESCRIPTION("Benchmark of ciphers and of dm-crypt, for the xts-aesni command");
MODULE_LICENSE("GPL");
