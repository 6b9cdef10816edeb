// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

static int __init warn_init(void)
{
	WARN(true, "planted\n");
	return 0;
}
module_init(warn_init);

MODULE_DESCRIPTION("Warns when loaded, which the VM runner must notice");
MODULE_LICENSE("GPL");
