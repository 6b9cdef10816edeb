/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Per-CPU counters, whose sums read as module parameters that cannot be set.
 */
#ifndef XTS_AESNI_COUNTER_H
#define XTS_AESNI_COUNTER_H

#include <linux/moduleparam.h>
#include <linux/percpu.h>

extern const struct kernel_param_ops xts_counter_ops;

#define DEFINE_XTS_COUNTER(name)			\
	DEFINE_PER_CPU(unsigned long, name);		\
	module_param_cb(name, &xts_counter_ops, (void *)(__force unsigned long)&name, 0444)

#endif /* XTS_AESNI_COUNTER_H */
