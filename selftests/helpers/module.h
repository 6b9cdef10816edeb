/* SPDX-License-Identifier: GPL-2.0-only */
/* Loading and unloading with no insmod, which takes too long to start. */
#ifndef MODULE_H
#define MODULE_H

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int load_module(int fd)
{
	return syscall(SYS_finit_module, fd, "", 0);
}

/* Returns how many times the module was found in use. */
static inline int unload_module(void)
{
	int busy = 0;

	while (syscall(SYS_delete_module, "xts_aesni", O_NONBLOCK)) {
		if (errno != EWOULDBLOCK || ++busy > 60000)
			err(1, "unloading");
		usleep(1000);
	}
	return busy;
}

#endif
