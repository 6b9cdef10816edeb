/* SPDX-License-Identifier: GPL-2.0-only */
/* The registered xts(aes) drivers, and choosing among them. */
#ifndef DRIVERS_H
#define DRIVERS_H

#define MAX_DRIVERS 32

struct driver {
	char name[128];
	int priority;
	int users;
};

/* Fills @list, best first, and returns its length. */
int list_drivers(struct driver list[MAX_DRIVERS]);

/* A count that rises by one for each transform on the driver. */
int driver_users(const char *name);

/*
 * Between these calls, every new xts(aes) transform goes to the named driver.
 * Signals wait meanwhile, so that the priorities are always restored.
 */
void prefer_driver(const char *name);
void restore_drivers(void);

#endif
