// SPDX-License-Identifier: GPL-2.0-only
/*
 * Drivers of a toy algorithm, each wrong in one way, for the benchmark module
 * to catch.  A wrong xts(aes) would not get past the kernel's own self-test.
 */

#include <crypto/internal/skcipher.h>
#include <linux/module.h>

static int add(struct skcipher_request *req, u8 amount, u8 extra_on_last_byte)
{
	struct skcipher_walk walk;
	int err = skcipher_walk_virt(&walk, req, false);

	while (walk.nbytes) {
		const u8 *src = walk.src.virt.addr;
		u8 *dst = walk.dst.virt.addr;
		unsigned int i;

		for (i = 0; i < walk.nbytes; i++)
			dst[i] = src[i] + amount;
		if (walk.nbytes == walk.total)
			dst[i - 1] += extra_on_last_byte;
		err = skcipher_walk_done(&walk, 0);
	}
	return err;
}

static int forward(struct skcipher_request *req)
{
	return add(req, 1, 0);
}

static int back(struct skcipher_request *req)
{
	return add(req, -1, 0);
}

static int odd_forward(struct skcipher_request *req)
{
	return add(req, 1, 1);
}

static int odd_back(struct skcipher_request *req)
{
	return add(req, -1, -1);
}

static int nothing(struct skcipher_request *req)
{
	return 0;
}

static int setkey(struct crypto_skcipher *tfm, const u8 *key, unsigned int len)
{
	return 0;
}

#define TOY(name, encrypt_fn, decrypt_fn) {		\
	.base.cra_name		= "toy",		\
	.base.cra_driver_name	= name,			\
	.base.cra_blocksize	= 1,			\
	.base.cra_module	= THIS_MODULE,		\
	.max_keysize		= 64,			\
	.setkey			= setkey,		\
	.encrypt		= encrypt_fn,		\
	.decrypt		= decrypt_fn,		\
}

static struct skcipher_alg toys[] = {
	TOY("toy-right", forward, back),
	TOY("toy-different", odd_forward, odd_back),
	TOY("toy-one-way", forward, odd_back),
	TOY("toy-idle", nothing, nothing),
};

static int __init faulty_init(void)
{
	return crypto_register_skciphers(toys, ARRAY_SIZE(toys));
}
module_init(faulty_init);

static void __exit faulty_exit(void)
{
	crypto_unregister_skciphers(toys, ARRAY_SIZE(toys));
}
module_exit(faulty_exit);

MODULE_DESCRIPTION("Wrong ciphers, to test xts_aesni_bench");
MODULE_LICENSE("GPL");
