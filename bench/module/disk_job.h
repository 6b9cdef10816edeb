/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_DISK_JOB_H
#define BENCH_DISK_JOB_H

#include "job.h"
#include "pool.h"

int bench_time_disks(struct bench_job *job, struct bench_pool *pool);

#endif
