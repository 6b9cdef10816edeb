// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run a job on files whose data lies on the null disk.  It is driven from here,
 * as User-Mode Linux's system calls would swamp the result.
 *
 * Meanwhile that disk zeroes nobody's reads, which shows them stale memory.  So
 * this is built for User-Mode Linux alone, and never for a real machine.
 */

#include <linux/fs.h>
#include <linux/ktime.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "file_job.h"

#define HOST_CLOCK_GETTIME	228

/* What has reached the null disk in this sample */
static struct tally {
	bool on;
	u64 bytes, bios, pieces;
} tally;

/* Count @bio, if a file is being timed. */
bool bench_file_job_counts(struct bio *bio)
{
	struct bvec_iter iter;
	struct bio_vec piece;

	if (!tally.on)
		return false;
	tally.bytes += bio->bi_iter.bi_size;
	tally.bios++;
	bio_for_each_bvec(piece, bio, iter)
		tally.pieces++;
	return true;
}

static bool is_direct(const struct file *file)
{
	return file->f_flags & O_DIRECT;
}

/* Read or write the whole file, a request at a time. */
static int transfer(const struct bench_job *job, struct bench_pool *pool, struct file *file)
{
	/* Not static: lookahead reads a bio's vector only where real ones lie. */
	struct bio_vec *buffer __free(kfree) =
		kmalloc_array(job->bio_size / PAGE_SIZE, sizeof(*buffer), GFP_KERNEL);
	loff_t size = i_size_read(file_inode(file)), pos = 0;
	bool write = job->op == OP_WRITE;

	if (!buffer)
		return -ENOMEM;
	while (pos < size) {
		unsigned int left = job->bio_size, count = 0;
		struct iov_iter iter;
		ssize_t done;

		/* A program that lets the kernel cache has one small buffer. */
		if (!is_direct(file))
			pool->next = 0;
		for (; left; left -= buffer[count++].bv_len)
			buffer[count] = bench_pool_next(pool, job->folios, left);

		iov_iter_bvec(&iter, write ? ITER_SOURCE : ITER_DEST, buffer, count, job->bio_size);
		done = (write ? vfs_iter_write : vfs_iter_read)(file, &iter, &pos, 0);
		if (done != job->bio_size)
			return done < 0 ? done : -EIO;
	}
	return 0;
}

/* Fill the CPU's caches with other data, which is dirty as on a machine at work. */
static void sweep_caches(struct bench_pool *pool)
{
	unsigned int i, at;

	for (i = 0; i < pool->count / 2; i++) {
		u8 *bytes = page_address(pool->runs[i]);

		for (at = 0; at < PAGE_SIZE; at += 64)
			WRITE_ONCE(bytes[at], 0);
	}
}

/* Leave each file out of the page cache, or else dirty there since long ago. */
static int prepare(const struct bench_job *job, struct bench_pool *pool, struct file **files)
{
	unsigned int i;
	int err = 0;

	for (i = 0; i < job->nr_disks && !err; i++)
		err = invalidate_inode_pages2(files[i]->f_mapping);
	if (is_direct(files[0]))
		return err;
	for (i = 0; i < job->nr_disks && !err && job->op == OP_WRITE; i++)
		err = transfer(job, pool, files[i]);
	sweep_caches(pool);
	return err;
}

/* This CPU is a thread of the host, whose count leaves out both idling and others' turns. */
static u64 cpu_time_ns(void)
{
	long number = HOST_CLOCK_GETTIME;
	struct timespec64 time = {};

	asm volatile("syscall"
		     : "+a" (number) : "D" (CLOCK_THREAD_CPUTIME_ID), "S" (&time)
		     : "rcx", "r11", "memory");
	return timespec64_to_ns(&time);
}

static int take_sample(struct bench_job *job, struct bench_pool *pool, unsigned int index,
		       struct file *file)
{
	u64 busy = cpu_time_ns(), ns = ktime_get_ns();
	int err;

	tally = (struct tally) { .on = true };
	if (job->op == OP_WRITE && !is_direct(file))
		err = filemap_write_and_wait(file->f_mapping);
	else
		err = transfer(job, pool, file);
	ns = ktime_get_ns() - ns;
	busy = cpu_time_ns() - busy;
	tally.on = false;

	if (!err && tally.bytes != i_size_read(file_inode(file))) {
		bench_reply(job, "error the null disk got %llu bytes, and not the whole file\n",
			    tally.bytes);
		return -EIO;
	}
	bench_reply(job, "file %u %llu %llu %llu %llu\n", index, busy, ns, tally.bios,
		    tally.pieces);
	return err;
}

int bench_time_files(struct bench_job *job, struct bench_pool *pool, struct file **files)
{
	unsigned int round, i;
	int err = 0;

	for (round = 0; round < job->rounds && !err; round++) {
		err = signal_pending(current) ? -ERESTARTSYS : prepare(job, pool, files);
		for (i = 0; i < job->nr_disks && !err; i++) {
			unsigned int index = (round + i) % job->nr_disks;

			err = take_sample(job, pool, index, files[index]);
		}
	}
	return err;
}
