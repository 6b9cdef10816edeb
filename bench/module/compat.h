/* SPDX-License-Identifier: GPL-2.0-only */
/* Everything that depends on the kernel's version.  Kbuild defines the HAVE_ macros. */
#ifndef BENCH_COMPAT_H
#define BENCH_COMPAT_H

#include <linux/bio.h>
#include <linux/blkdev.h>
#include <linux/kthread.h>

#ifdef HAVE_SUBMIT_BIO_COOKIE
#define submit_bio_t		blk_qc_t
#define SUBMIT_BIO_DONE		BLK_QC_T_NONE
#else
#define submit_bio_t		void
#define SUBMIT_BIO_DONE
#endif

#ifndef HAVE_KTHREAD_COMPLETE_AND_EXIT
#define kthread_complete_and_exit	complete_and_exit
#endif

static inline struct gendisk *compat_alloc_disk(void)
{
#ifndef blk_alloc_disk
	struct request_queue *queue = blk_alloc_queue(NUMA_NO_NODE);
	struct gendisk *disk = queue ? alloc_disk(0) : NULL;

	if (!disk) {
		if (queue)
			blk_cleanup_queue(queue);
		return ERR_PTR(-ENOMEM);
	}
	disk->queue = queue;
	disk->flags = GENHD_FL_EXT_DEVT;
	return disk;
#elif !defined(HAVE_BLK_ALLOC_DISK_LIMITS)
	return blk_alloc_disk(NUMA_NO_NODE) ?: ERR_PTR(-ENOMEM);
#else
	return blk_alloc_disk(NULL, NUMA_NO_NODE);
#endif
}

static inline int compat_add_disk(struct gendisk *disk)
{
#ifdef HAVE_VOID_ADD_DISK
	add_disk(disk);
	return 0;
#else
	return add_disk(disk);
#endif
}

static inline void compat_put_disk(struct gendisk *disk)
{
#ifdef HAVE_BLK_CLEANUP_QUEUE
	blk_cleanup_queue(disk->queue);
#endif
	put_disk(disk);
}

/* It cannot fail. */
static inline struct bio *compat_bio_alloc(struct block_device *bdev, unsigned int pages,
					   bool write)
{
#ifndef HAVE_BIO_ALLOC_BDEV
	struct bio *bio = bio_alloc(GFP_KERNEL, pages);

	bio_set_dev(bio, bdev);
	bio->bi_opf = write ? REQ_OP_WRITE : REQ_OP_READ;
	return bio;
#else
	return bio_alloc(bdev, pages, write ? REQ_OP_WRITE : REQ_OP_READ, GFP_KERNEL);
#endif
}

#endif
