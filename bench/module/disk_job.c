// SPDX-License-Identifier: GPL-2.0-only
/*
 * Run a job on disks: time them in turns, with bios made here, so that no
 * system call and no copy is counted.
 */

#include <linux/file.h>
#include <linux/kernel_stat.h>
#include <linux/ktime.h>
#include <linux/sched/signal.h>
#include <linux/tick.h>

#include "compat.h"
#include "disk_job.h"
#include "file_job.h"
#include "null_disk.h"

/* In bios: none follows the last one on the disk. */
#define STRIDE	7

struct sample {
	u64 bios;
	atomic64_t latency_ns;	/* of all the bios together */
	atomic_t in_flight;
	struct completion done;
	bool failed;
};

static void bio_done(struct bio *bio)
{
	struct sample *s = bio->bi_private;

	atomic64_add(ktime_get_ns(), &s->latency_ns);
	if (bio->bi_status)
		WRITE_ONCE(s->failed, true);
	bio_put(bio);
	if (atomic_dec_and_test(&s->in_flight))
		complete(&s->done);
}

/* Submit job->depth bios, and wait for them all. */
static void run_batch(const struct bench_job *job, struct bench_pool *pool,
		      struct block_device *bdev, struct sample *s)
{
	unsigned int pages = job->bio_size / PAGE_SIZE, sectors = job->bio_size >> SECTOR_SHIFT;
	u64 places = get_capacity(bdev->bd_disk) / sectors ?: 1;
	unsigned int i;

	if (!job->cold)
		pool->next = 0;
	atomic_set(&s->in_flight, job->depth);
	for (i = 0; i < job->depth; i++) {
		struct bio *bio = compat_bio_alloc(bdev, pages, job->op == OP_WRITE);

		bio->bi_iter.bi_sector = (s->bios++ * STRIDE % places) * sectors;
		bio->bi_end_io = bio_done;
		bio->bi_private = s;
		while (bio->bi_iter.bi_size < job->bio_size) {
			unsigned int left = job->bio_size - bio->bi_iter.bi_size;
			struct bio_vec piece = bench_pool_next(pool, job->folios, left);

			__bio_add_page(bio, piece.bv_page, piece.bv_len, 0);
		}
		atomic64_sub(ktime_get_ns(), &s->latency_ns);
		submit_bio(bio);
	}
	wait_for_completion(&s->done);
}

static u64 idle_ns(unsigned int cpu)
{
	u64 us = get_cpu_idle_time_us(cpu, NULL);
	const u64 *ticked = kcpustat_cpu(cpu).cpustat;

	/* A CPU whose tick never stops has only the tick's coarser count. */
	if (us == -1ULL)
		return ticked[CPUTIME_IDLE] + ticked[CPUTIME_IOWAIT];
	return (us + get_cpu_iowait_time_us(cpu, NULL)) * NSEC_PER_USEC;
}

/* A clock that each working CPU advances.  dm-crypt's work is in threads other than ours. */
static u64 busy_ns(void)
{
	unsigned int cpu;
	u64 sum = 0;

	for_each_online_cpu(cpu)
		sum += ktime_get_ns() - idle_ns(cpu);
	return sum;
}

/* Run batches on one disk for job->usecs, and reply with what they took. */
static int take_sample(struct bench_job *job, struct bench_pool *pool, unsigned int index,
		       struct file *file)
{
	struct block_device *bdev = I_BDEV(file->f_mapping->host);
	struct sample s = {};
	u64 busy, start, ns;

	if (signal_pending(current))
		return -ERESTARTSYS;
	/* Each time, as a mapping can be given another table. */
	if (!null_disk_is_all_under(bdev->bd_disk)) {
		bench_reply(job, "error %s is not on the null disk alone\n",
			    bdev->bd_disk->disk_name);
		return -EPERM;
	}

	init_completion(&s.done);
	busy = busy_ns();
	start = ktime_get_ns();
	do {
		run_batch(job, pool, bdev, &s);
		cond_resched();
		ns = ktime_get_ns() - start;
	} while (ns < job->usecs * NSEC_PER_USEC && !s.failed);
	busy = busy_ns() - busy;

	if (s.failed) {
		bench_reply(job, "error %s failed a bio\n", bdev->bd_disk->disk_name);
		return -EIO;
	}
	bench_reply(job, "bios %u %llu %llu %lld %lld\n", index, s.bios, ns,
		    atomic64_read(&s.latency_ns), (s64)busy);
	return 0;
}

static int take_turns(struct bench_job *job, struct bench_pool *pool, struct file **files)
{
	unsigned int round, i;
	int err = 0;

	for (round = 0; round < job->rounds && !err; round++) {
		for (i = 0; i < job->nr_disks && !err; i++) {
			/* Each disk takes its turn at going first. */
			unsigned int index = (round + i) % job->nr_disks;

			err = take_sample(job, pool, index, files[index]);
		}
	}
	return err;
}

static int run(struct bench_job *job, struct bench_pool *pool, struct file **files)
{
	unsigned int pages;
	int err;

	bench_pool_fill(pool, job->pool_mib);
	pages = job->folios ? pool->in_runs : pool->count;
	if (pages < job->depth * (job->bio_size / PAGE_SIZE)) {
		bench_reply(job, "error the pool is too small for %u such bios\n", job->depth);
		return -ENOMEM;
	}
	bench_reply(job, "pool %lu\n", pages * PAGE_SIZE);

	null_disk_hold_writes(job->cold ? pool : NULL);
	if (IS_ENABLED(CONFIG_UML) && job->files)
		err = bench_time_files(job, pool, files);
	else
		err = take_turns(job, pool, files);
	null_disk_hold_writes(NULL);
	return err;
}

int bench_time_disks(struct bench_job *job, struct bench_pool *pool)
{
	struct file *files[MAX_DISKS] = {};
	unsigned int i;
	int err = 0;

	for (i = 0; i < job->nr_disks && !err; i++) {
		files[i] = fget(job->disks[i]);
		if (!files[i] || !(job->files || S_ISBLK(file_inode(files[i])->i_mode))) {
			bench_reply(job, "error %u is not an open block device\n", job->disks[i]);
			err = -ENOTBLK;
		}
	}
	err = err ?: run(job, pool, files);

	for (i = 0; i < job->nr_disks && files[i]; i++)
		fput(files[i]);
	return err;
}
