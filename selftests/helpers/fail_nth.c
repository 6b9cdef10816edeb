// SPDX-License-Identifier: GPL-2.0-only
/*
 * fail_nth load MODULE-FILE
 * fail_nth transform
 *
 * Repeat the operation with one allocation failing, then the next, and so on
 * until it has none left to fail.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "kselftest.h"
#include "drivers.h"
#include "module.h"
#include "transform.h"

/*
 * The module loader makes hundreds of allocations before it calls the module,
 * and survives the failure of most.  Ours are among this many at the end.
 */
#define LAST_OF_LOAD	48
#define NEVER		1000000

static uint8_t expected[SAMPLE_SIZE], actual[SAMPLE_SIZE];
static int control, module, drivers_without, drivers_with;

static void arm(int nth)
{
	if (dprintf(control, "%d", nth) < 0)
		err(KSFT_FAIL, "fail-nth");
}

/* Returns how many allocations away the failure still was: 0 if it came. */
static int disarm(void)
{
	char left[16] = {};

	if (pread(control, left, sizeof(left) - 1, 0) < 0)
		err(KSFT_FAIL, "fail-nth");
	arm(0);
	return atoi(left);
}

static int count_drivers(void)
{
	struct driver list[MAX_DRIVERS];

	return list_drivers(list);
}

static int load(void)
{
	return load_module(module);
}

/* All the paths are registered, or none. */
static void check_load(bool ok)
{
	int count = count_drivers();

	if (count != (ok ? drivers_with : drivers_without))
		errx(KSFT_FAIL, "a %s load left %d drivers", ok ? "good" : "failed", count);
	if (ok)
		unload_module();
}

static int transform(void)
{
	return encrypt_sample(actual);
}

static void check_transform(bool ok)
{
	if (ok && memcmp(actual, expected, SAMPLE_SIZE))
		errx(KSFT_FAIL, "wrong bytes");
	memset(actual, 0, SAMPLE_SIZE);
}

static int fail_each(int (*operation)(void), void (*check)(bool ok), int first, int min_fatal)
{
	int nth = first, failures = 0;
	bool injected, ok;

	do {
		arm(nth++);
		ok = !operation();
		injected = !disarm();
		check(ok);
		failures += !ok;
	} while (injected);

	ksft_print_msg("%d allocations failed in turn, %d of them fatally\n", nth - first - 1,
		       failures);
	return ok && failures >= min_fatal ? KSFT_PASS : KSFT_FAIL;
}

int main(int argc, char **argv)
{
	int allocations;

	control = open("/proc/thread-self/fail-nth", O_RDWR);
	if (control < 0)
		err(KSFT_FAIL, "fail-nth");

	if (argc == 2 && !strcmp(argv[1], "transform")) {
		if (encrypt_sample(expected))
			err(KSFT_FAIL, "AF_ALG");
		return fail_each(transform, check_transform, 1, 1);
	}
	if (argc != 3 || strcmp(argv[1], "load"))
		errx(2, "usage: fail_nth load MODULE-FILE | transform");

	module = open(argv[2], O_RDONLY);
	drivers_without = count_drivers();
	arm(NEVER);
	if (module < 0 || load())
		err(KSFT_FAIL, "%s", argv[2]);
	allocations = NEVER - disarm();
	drivers_with = count_drivers();
	unload_module();

	/* Registering a path allocates, so each must have failed a load. */
	return fail_each(load, check_load, allocations - LAST_OF_LOAD,
			 drivers_with - drivers_without);
}
