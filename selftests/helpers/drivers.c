// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <errno.h>
#include <linux/cryptouser.h>
#include <linux/netlink.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "drivers.h"

static struct driver preferred;
static sigset_t saved_signals;

static int best_first(const void *a, const void *b)
{
	return ((const struct driver *)b)->priority - ((const struct driver *)a)->priority;
}

int list_drivers(struct driver list[MAX_DRIVERS])
{
	FILE *file = fopen("/proc/crypto", "r");
	struct driver driver;
	bool is_xts = false;
	char line[256];
	int count = 0;

	if (!file)
		err(1, "/proc/crypto");
	while (fgets(line, sizeof(line), file) && count < MAX_DRIVERS) {
		if (!strncmp(line, "name ", 5))
			is_xts = strstr(line, ": xts(aes)\n");
		if (!is_xts ||
		    sscanf(line, "driver : %127s", driver.name) == 1 ||
		    sscanf(line, "priority : %d", &driver.priority) == 1 ||
		    sscanf(line, "refcnt : %d", &driver.users) == 1)
			continue;
		/* A driver still under test has a second entry, of type "larval". */
		if (!strncmp(line, "type ", 5) && strstr(line, "skcipher"))
			list[count++] = driver;
	}
	fclose(file);
	qsort(list, count, sizeof(*list), best_first);
	return count;
}

static const struct driver *find(const struct driver *list, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (!strcmp(list[i].name, name))
			return &list[i];
	errx(1, "no xts(aes) driver is named '%s'", name);
}

int driver_users(const char *name)
{
	struct driver list[MAX_DRIVERS];

	return find(list, list_drivers(list), name)->users;
}

static void set_priority(const char *name, int priority)
{
	struct {
		struct nlmsghdr header;
		struct crypto_user_alg alg;
		struct nlattr attr;
		__u32 priority;
	} request = {
		.header.nlmsg_len = sizeof(request),
		.header.nlmsg_type = CRYPTO_MSG_UPDATEALG,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK,
		.attr.nla_len = sizeof(request.attr) + sizeof(request.priority),
		.attr.nla_type = CRYPTOCFGA_PRIORITY_VAL,
		.priority = priority,
	};
	struct {
		struct nlmsghdr header;
		struct nlmsgerr result;
	} reply;
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_CRYPTO);

	snprintf(request.alg.cru_driver_name, CRYPTO_MAX_NAME, "%.*s", CRYPTO_MAX_NAME - 1, name);
	if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0 ||
	    recv(fd, &reply, sizeof(reply), 0) < 0)
		err(1, "crypto_user");
	errno = -reply.result.error;
	if (errno)
		err(1, "setting the priority of %s", name);
	close(fd);
}

void prefer_driver(const char *name)
{
	struct driver list[MAX_DRIVERS];
	int count = list_drivers(list);
	sigset_t all;

	preferred = *find(list, count, name);

	/*
	 * Stating a priority again retires the essiv() and authenc() instances
	 * built on that driver, which would otherwise be reused.
	 */
	for (int i = 0; i < count; i++)
		set_priority(list[i].name, list[i].priority);

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &saved_signals);
	set_priority(name, list[0].priority + 1);
}

void restore_drivers(void)
{
	set_priority(preferred.name, preferred.priority);
	sigprocmask(SIG_SETMASK, &saved_signals, NULL);
}
