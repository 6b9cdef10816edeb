/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_CIPHER_JOB_H
#define BENCH_CIPHER_JOB_H

#include "job.h"

int bench_time_ciphers(struct bench_job *job);

#endif
