/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_NULL_DISK_H
#define BENCH_NULL_DISK_H

#include <linux/blkdev.h>

#include "pool.h"

int null_disk_add(void);
void null_disk_remove(void);
void null_disk_hold_writes(struct bench_pool *pool);
bool null_disk_is_all_under(struct gendisk *top);

#endif
