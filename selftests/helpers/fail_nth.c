// SPDX-License-Identifier: GPL-2.0-only
/*
 * fail_nth load MODULE-FILE
 * fail_nth transform
 *
 * Repeat the operation with one allocation failing, and then another.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "kselftest.h"
#include "drivers.h"
#include "module.h"
#include "transform.h"

static uint8_t expected[SAMPLE_SIZE], actual[SAMPLE_SIZE];
static int control;

static void arm(int nth)
{
	if (dprintf(control, "%d", nth) < 0)
		err(KSFT_FAIL, "fail-nth");
}

/* Returns whether the failure was injected. */
static bool disarm(void)
{
	char left[16] = {};

	if (pread(control, left, sizeof(left) - 1, 0) < 0)
		err(KSFT_FAIL, "fail-nth");
	arm(0);
	return !atoi(left);
}

static int count_drivers(void)
{
	struct driver list[MAX_DRIVERS];

	return list_drivers(list);
}

/* Whether the kernel has logged @words since the last call. */
static bool logged(int log, const char *words)
{
	char record[8192];
	bool found = false;
	ssize_t len;

	while ((len = read(log, record, sizeof(record) - 1)) > 0) {
		record[len] = 0;
		found = found || strstr(record, words);
	}
	return found;
}

/*
 * Registering a path allocates twice from the cache that the caller has chosen.
 * The second is spared.  It schedules the kernel's self-test, and if that fails
 * the kernel warns and never releases the module, whichever driver it is.
 */
static int fail_each_in_load(const char *file)
{
	int module = open(file, O_RDONLY), log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	int others = count_drivers(), nth = 0, refused = 0, paths;
	bool injected;

	setlinebuf(stdout);
	if (module < 0 || log < 0 || lseek(log, 0, SEEK_END) < 0)
		err(KSFT_FAIL, "%s, or the kernel's log", file);

	/* The first load allocates more than later ones, which would shift the count. */
	if (load_module(module))
		err(KSFT_FAIL, "%s", file);
	unload_module();

	do {
		bool ok, one_refused;

		arm(++nth);
		ok = !load_module(module);
		injected = disarm();
		one_refused = logged(log, "xts_aesni: cannot register");
		paths = count_drivers() - others;
		ksft_print_msg("allocation %d: %d paths\n", nth, paths);
		if (ok != (paths > 0) || (one_refused && !ok))
			errx(KSFT_FAIL, "a %s load left %d drivers", ok ? "good" : "failed", paths);
		if (ok)
			unload_module();
		refused += one_refused;
		nth += one_refused;
	} while (injected);

	ksft_print_msg("%d of %d registrations failed in turn\n", refused, paths);
	return paths && refused == paths ? KSFT_PASS : KSFT_FAIL;
}

/* Fail the first allocation, then the second, until there is none left to fail. */
static int fail_each_in_set_up(void)
{
	int nth = 0, fatal = 0;
	bool injected, ok;

	if (encrypt_sample(expected))
		err(KSFT_FAIL, "AF_ALG");
	do {
		memset(actual, 0, SAMPLE_SIZE);
		arm(++nth);
		ok = !encrypt_sample(actual);
		injected = disarm();
		if (ok && memcmp(actual, expected, SAMPLE_SIZE))
			errx(KSFT_FAIL, "wrong bytes");
		fatal += !ok;
	} while (injected);

	ksft_print_msg("%d allocations failed in turn, %d of them fatally\n", nth - 1, fatal);
	return ok && fatal ? KSFT_PASS : KSFT_FAIL;
}

int main(int argc, char **argv)
{
	control = open("/proc/thread-self/fail-nth", O_RDWR);
	if (control < 0)
		err(KSFT_FAIL, "fail-nth");

	if (argc == 2 && !strcmp(argv[1], "transform"))
		return fail_each_in_set_up();
	if (argc == 3 && !strcmp(argv[1], "load"))
		return fail_each_in_load(argv[2]);
	errx(2, "usage: fail_nth load MODULE-FILE | transform");
}
