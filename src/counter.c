// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cpumask.h>
#include <linux/sysfs.h>

#include "counter.h"

static int show_sum(char *buffer, const struct kernel_param *kp)
{
	unsigned long __percpu *counter = (unsigned long __percpu *)(unsigned long)kp->arg;
	unsigned long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(counter, cpu));
	return sysfs_emit(buffer, "%lu\n", sum);
}

static int refuse_to_set(const char *value, const struct kernel_param *kp)
{
	return -EPERM;
}

const struct kernel_param_ops xts_counter_ops = {
	.get = show_sum,
	.set = refuse_to_set,
};
