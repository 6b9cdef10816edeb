// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "transform.h"

#define SECTOR_SIZE 512

int transform_open(void)
{
	struct sockaddr_alg address = {
		.salg_family = AF_ALG,
		.salg_type = "skcipher",
		.salg_name = "xts(aes)",
	};
	int tfm = socket(AF_ALG, SOCK_SEQPACKET, 0);

	if (tfm >= 0 && bind(tfm, (struct sockaddr *)&address, sizeof(address))) {
		close(tfm);
		return -1;
	}
	return tfm;
}

int transform_set_key(int tfm, const uint8_t *key, size_t len)
{
	return setsockopt(tfm, SOL_ALG, ALG_SET_KEY, key, len);
}

static ssize_t send_request(int fd, const struct request *req)
{
	const size_t iv_len = sizeof(struct af_alg_iv) + IV_SIZE;
	union {
		char bytes[CMSG_SPACE(sizeof(req->op)) +
			   CMSG_SPACE(sizeof(struct af_alg_iv) + IV_SIZE)];
		struct cmsghdr align;
	} control = {};
	struct iovec in = { (void *)req->in, req->len };
	struct msghdr message = {
		.msg_iov = &in,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	struct af_alg_iv *iv;

	*header = (struct cmsghdr){ CMSG_LEN(sizeof(req->op)), SOL_ALG, ALG_SET_OP };
	memcpy(CMSG_DATA(header), &req->op, sizeof(req->op));

	header = CMSG_NXTHDR(&message, header);
	*header = (struct cmsghdr){ CMSG_LEN(iv_len), SOL_ALG, ALG_SET_IV };
	iv = (struct af_alg_iv *)CMSG_DATA(header);
	iv->ivlen = IV_SIZE;
	memcpy(iv->iv, req->iv, IV_SIZE);

	return sendmsg(fd, &message, 0);
}

int transform_run(int tfm, const struct request *req)
{
	struct iovec out[] = {
		{ req->out, req->split },
		{ req->out + req->split, req->len - req->split },
	};
	int fd = accept(tfm, NULL, NULL);
	ssize_t done;

	if (fd < 0)
		return -1;
	done = send_request(fd, req);
	if (done == (ssize_t)req->len)
		done = readv(fd, out, 2);
	close(fd);

	if (done == (ssize_t)req->len)
		return 0;
	if (done >= 0)
		errno = EMSGSIZE;
	return -1;
}

int encrypt_sample(uint8_t out[SAMPLE_SIZE])
{
	static const uint8_t key[64] = "a key for samples", in[SECTOR_SIZE] = "a sample";
	uint8_t iv[IV_SIZE] = {};
	struct request req = { ALG_OP_ENCRYPT, iv, in, out, SECTOR_SIZE, 0 };
	int tfm = transform_open();
	int ret;

	if (tfm < 0)
		return -1;
	ret = transform_set_key(tfm, key, sizeof(key));
	for (; !ret && req.out < out + SAMPLE_SIZE; req.out += SECTOR_SIZE, iv[0]++)
		ret = transform_run(tfm, &req);
	close(tfm);
	return ret;
}
