// SPDX-License-Identifier: GPL-2.0-only
/*
 * af_alg DRIVER STOCK	Fail unless the two give the same bytes and refuse the same input.
 * af_alg --probe	Fail unless AF_ALG offers xts(aes).
 */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "kselftest.h"
#include "drivers.h"
#include "transform.h"

#define MAX_LEN 65536
#define PAGE_SIZE 4096

static const size_t key_lengths[] = { 32, 48, 64 };
static const size_t lengths[] = {
	16, 17, 31, 32, 33, 160, 255, 511, 512, 513, 1024, 4095, 4096, 4097, 4111, 12289, MAX_LEN
};

static uint8_t noise[MAX_LEN + PAGE_SIZE], expected[MAX_LEN], actual[MAX_LEN + PAGE_SIZE];

static int open_driver(const char *name)
{
	int users = driver_users(name);
	int tfm;

	prefer_driver(name);
	tfm = transform_open();
	restore_drivers();
	if (tfm < 0)
		errx(KSFT_FAIL, "cannot bind to %s", name);
	if (driver_users(name) <= users)
		errx(KSFT_FAIL, "the socket is not served by %s", name);
	return tfm;
}

static const uint8_t *some_noise(void)
{
	return noise + random() % PAGE_SIZE;
}

static void compare(int ours, int stock, uint32_t op, size_t len, size_t key_len)
{
	struct request req = { op, some_noise(), some_noise(), expected, len, 0 };

	if (transform_run(stock, &req))
		err(KSFT_FAIL, "stock, %zu bytes", len);

	req.out = actual + random() % PAGE_SIZE;
	req.split = random() % len;
	if (transform_run(ours, &req))
		err(KSFT_FAIL, "ours, %zu bytes", len);
	if (memcmp(req.out, expected, len))
		errx(KSFT_FAIL, "%s differs: %zu-byte key, %zu bytes, split at %zu",
		     op == ALG_OP_ENCRYPT ? "encryption" : "decryption", key_len, len, req.split);
}

static void check_refusals(int tfm)
{
	struct request req = { ALG_OP_ENCRYPT, noise, noise, actual, 15, 0 };

	if (!transform_run(tfm, &req) || errno != EINVAL)
		errx(KSFT_FAIL, "15 bytes did not give EINVAL");
	for (size_t len = 16; len <= 80; len++)
		if (len != 32 && len != 48 && len != 64 &&
		    (!transform_set_key(tfm, noise, len) || errno != EINVAL))
			errx(KSFT_FAIL, "a %zu-byte key did not give EINVAL", len);
}

int main(int argc, char **argv)
{
	int ours, stock;

	if (argc == 2 && !strcmp(argv[1], "--probe"))
		return transform_open() < 0;
	if (argc != 3)
		errx(2, "usage: af_alg DRIVER STOCK | --probe");

	ours = open_driver(argv[1]);
	stock = open_driver(argv[2]);
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = random();

	for (size_t k = 0; k < ARRAY_SIZE(key_lengths); k++) {
		const uint8_t *key = some_noise();

		if (transform_set_key(ours, key, key_lengths[k]) ||
		    transform_set_key(stock, key, key_lengths[k]))
			err(KSFT_FAIL, "%zu-byte key", key_lengths[k]);
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			compare(ours, stock, ALG_OP_ENCRYPT, lengths[i], key_lengths[k]);
			compare(ours, stock, ALG_OP_DECRYPT, lengths[i], key_lengths[k]);
		}
	}
	check_refusals(ours);
	return KSFT_PASS;
}
