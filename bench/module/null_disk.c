// SPDX-License-Identifier: GPL-2.0-only
/*
 * A disk that costs nothing.  It completes every bio at once and copies no
 * data, which is how a very fast DMA device looks to the CPU.
 */

#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>
#include <linux/sysfs.h>

#include "compat.h"
#include "file_job.h"
#include "null_disk.h"

static struct gendisk *disk;

static DEFINE_SPINLOCK(holder_lock);
static struct bench_pool *holder;

/* Have @pool, which is not empty, hold the pages that are written from now on.  NULL stops it. */
void null_disk_hold_writes(struct bench_pool *pool)
{
	spin_lock(&holder_lock);
	holder = pool;
	spin_unlock(&holder_lock);
}

static void take_data(struct bio *bio)
{
	bool timed = IS_ENABLED(CONFIG_UML) && bench_file_job_counts(bio);

	if (bench_pool_owns(bio_page(bio)))
		return;

	/* Anyone else who reads must not be shown what their pages last held. */
	if (bio_op(bio) == REQ_OP_READ && !timed)
		zero_fill_bio(bio);

	if (bio_op(bio) == REQ_OP_WRITE) {
		spin_lock(&holder_lock);
		if (holder)
			bench_pool_hold(holder, bio);
		spin_unlock(&holder_lock);
	}
}

static submit_bio_t null_submit(struct bio *bio)
{
	if (bio_has_data(bio))
		take_data(bio);
	bio_endio(bio);
	return SUBMIT_BIO_DONE;
}

static const struct block_device_operations null_ops = {
	.owner		= THIS_MODULE,
	.submit_bio	= null_submit,
};

int null_disk_add(void)
{
	int err;

	disk = compat_alloc_disk();
	if (IS_ERR(disk))
		return PTR_ERR(disk);
	disk->fops = &null_ops;
	strscpy(disk->disk_name, "xts_aesni_null", sizeof(disk->disk_name));
	set_capacity(disk, SZ_1G >> SECTOR_SHIFT);

	err = compat_add_disk(disk);
	if (err)
		compat_put_disk(disk);
	return err;
}

void null_disk_remove(void)
{
	del_gendisk(disk);
	compat_put_disk(disk);
}

/*
 * Whether @top, which the caller holds open, is our disk or a mapping with
 * nothing else under it.  Device-mapper exports no list of a mapping's devices,
 * but links each into its slaves/ folder as soon as a table names it.
 * Without kernfs's lock that folder's tree cannot be walked, but the root of it
 * and a link that we hold can be compared: no pointer read there is followed.
 */
bool null_disk_is_all_under(struct gendisk *top)
{
	struct kernfs_node *slaves, *link;
	bool alone;

	if (top == disk)
		return true;
	/* Other kinds of disk can lose that folder while they are open. */
	if (strncmp(top->disk_name, "dm-", 3) || !top->slave_dir)
		return false;

	slaves = top->slave_dir->sd;
	link = sysfs_get_dirent(slaves, disk->disk_name);
	if (!link)
		return false;
	alone = READ_ONCE(slaves->dir.children.rb_node) == &link->rb &&
		!READ_ONCE(link->rb.rb_left) && !READ_ONCE(link->rb.rb_right);
	sysfs_put(link);
	return alone;
}
