// SPDX-License-Identifier: GPL-2.0-only
/*
 * through [--as-is] DRIVER COMMAND...
 *	Run COMMAND with DRIVER ranked first, and fail unless DRIVER has gained
 *	a transform by its end.  --as-is leaves the ranking alone.
 * through --list
 *	Print each xts(aes) driver's priority and name, best first.
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "drivers.h"

static int print_drivers(void)
{
	struct driver list[MAX_DRIVERS];
	int count = list_drivers(list);

	for (int i = 0; i < count; i++)
		printf("%d %s\n", list[i].priority, list[i].name);
	return 0;
}

static bool succeeds(char **command)
{
	pid_t child = fork();
	sigset_t none;
	int status;

	if (!child) {
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

int main(int argc, char **argv)
{
	bool as_is = argc > 1 && !strcmp(argv[1], "--as-is");
	char **command = argv + as_is + 2;
	const char *driver;
	int users;
	bool ok;

	if (argc == 2 && !strcmp(argv[1], "--list"))
		return print_drivers();
	if (argc < as_is + 3)
		errx(2, "usage: through [--as-is] DRIVER COMMAND... | --list");

	driver = command[-1];
	users = driver_users(driver);
	if (!as_is)
		prefer_driver(driver);
	ok = succeeds(command);
	if (!as_is)
		restore_drivers();

	if (!ok)
		errx(1, "%s failed", command[0]);
	if (driver_users(driver) <= users)
		errx(1, "%s was not served by %s", command[0], driver);
	return 0;
}
