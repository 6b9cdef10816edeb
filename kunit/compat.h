/* SPDX-License-Identifier: GPL-2.0-only */
/* What differs between the two kernels that run the suites, 6.12 and 7.3. */
#ifndef XTS_AESNI_KUNIT_COMPAT_H
#define XTS_AESNI_KUNIT_COMPAT_H

#include <crypto/aes.h>
#include <linux/hrtimer.h>
#include <linux/version.h>

/* Whether a softirq can interrupt somebody else's FPU section */
#define XTS_SOFTIRQS_INTERRUPT	(LINUX_VERSION_CODE < KERNEL_VERSION(6, 15, 0))

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 13, 0)

#define XTS_GENERIC		"xts(ecb(aes-generic))"
#define XTS_GENERATOR(name)	const void *name(const void *prev, char *desc)
#define aes_key			crypto_aes_ctx
#define aes_preparekey		aes_expandkey

static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *timer),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}

#else

#define XTS_GENERIC		"xts(ecb(aes-lib))"
#define XTS_GENERATOR(name)	const void *name(struct kunit *test, const void *prev, char *desc)

#endif
#endif
