// SPDX-License-Identifier: GPL-2.0-only
/*
 * reload MODULE-FILE COUNT
 *
 * Load and unload COUNT times, while a thread sets up transforms, checks their
 * output against stock's and releases them.  None of them may fail.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kselftest.h"
#include "drivers.h"
#include "module.h"
#include "transform.h"

#define MAX_PAUSE_US 10000

static uint8_t expected[SAMPLE_SIZE];
static atomic_uint transforms;

static void *churn(void *unused)
{
	uint8_t actual[SAMPLE_SIZE];

	for (;;) {
		int held = transform_open();

		if (held < 0 || encrypt_sample(actual))
			err(KSFT_FAIL, "transform %u", transforms);
		if (memcmp(actual, expected, SAMPLE_SIZE))
			errx(KSFT_FAIL, "transform %u gave wrong bytes", transforms);
		transforms++;

		/* An unload finds the module in use about half the time. */
		usleep(random() % MAX_PAUSE_US);
		close(held);
		usleep(random() % MAX_PAUSE_US);
	}
	return unused;
}

static void let_ours_serve(void)
{
	struct driver list[MAX_DRIVERS];
	unsigned int start;

	if (!list_drivers(list) || strncmp(list[0].name, "xts_aesni_", 10))
		errx(KSFT_FAIL, "our driver does not rank first");
	start = transforms;
	while (transforms - start < 3)
		usleep(1000);
}

int main(int argc, char **argv)
{
	int fd, contended = 0;
	pthread_t thread;

	if (argc != 3)
		errx(2, "usage: reload MODULE-FILE COUNT");
	fd = open(argv[1], O_RDONLY);
	if (fd < 0)
		err(KSFT_FAIL, "%s", argv[1]);
	if (encrypt_sample(expected))
		err(KSFT_FAIL, "stock");
	if (pthread_create(&thread, NULL, churn, NULL))
		errx(KSFT_FAIL, "no thread");

	for (int i = 0; i < atoi(argv[2]); i++) {
		if (load_module(fd))
			err(KSFT_FAIL, "load %d", i);
		let_ours_serve();
		contended += unload_module() > 0;
	}
	ksft_print_msg("%u transforms; %d unloads had to wait for one\n", transforms, contended);
	return contended ? KSFT_PASS : KSFT_FAIL;
}
