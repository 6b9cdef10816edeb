/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_FILE_JOB_H
#define BENCH_FILE_JOB_H

#include "job.h"
#include "pool.h"

/* Both exist only where CONFIG_UML is set. */
int bench_time_files(struct bench_job *job, struct bench_pool *pool, struct file **files);
bool bench_file_job_counts(struct bio *bio);

#endif
