/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Everything that depends on the kernel's version.
 */
#ifndef XTS_AESNI_COMPAT_H
#define XTS_AESNI_COMPAT_H

#include <asm/cpufeature.h>
#include <asm/fpu/api.h>
#include <linux/irqflags.h>
#include <linux/version.h>

/*
 * Before 6.15 a softirq could interrupt an FPU section, and then found the FPU
 * unusable.  dm-crypt decrypts in softirqs, so keep them out of our sections.
 */
#define FPU_ADMITS_SOFTIRQS	(LINUX_VERSION_CODE < KERNEL_VERSION(6, 15, 0))

static __always_inline void xts_fpu_begin(void)
{
	if (FPU_ADMITS_SOFTIRQS && !irqs_disabled())
		fpregs_lock();
	/* Integer code has no use for a fresh MXCSR, which is slow to load. */
	kernel_fpu_begin_mask(0);
}

static __always_inline void xts_fpu_end(void)
{
	kernel_fpu_end();
	if (FPU_ADMITS_SOFTIRQS && !irqs_disabled())
		fpregs_unlock();
}

/* Whether 512-bit instructions lower this CPU's clock. */
static inline bool cpu_prefers_ymm(void)
{
#ifdef X86_FEATURE_PREFER_YMM
	return boot_cpu_has(X86_FEATURE_PREFER_YMM);
#else
	if (boot_cpu_data.x86_vendor != X86_VENDOR_INTEL || boot_cpu_data.x86 != 6)
		return false;

	switch (boot_cpu_data.x86_model) {
	case 0x6a: case 0x6c: case 0x7d: case 0x7e: case 0x9d:	/* Ice Lake */
	case 0x8c: case 0x8d:					/* Tiger Lake */
		return true;
	default:
		return false;
	}
#endif
}

#endif /* XTS_AESNI_COMPAT_H */
