/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Everything that depends on the kernel's version, for C and for assembly.
 *
 * Distributions backport: RHEL 9 calls itself 5.14 and has much of 6.x.  So ask
 * for the feature itself, or use a version only where too low a guess is harmless.
 */
#ifndef XTS_AESNI_COMPAT_H
#define XTS_AESNI_COMPAT_H

#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(5, 10, 0)
#error "xts_aesni needs Linux 5.10 or later"
#endif

#ifdef __ASSEMBLER__

#include <linux/linkage.h>

/* kCFI came with 6.1. */
#if __has_include("linux/cfi_types.h")
#include <linux/cfi_types.h>
#endif
#ifndef SYM_TYPED_FUNC_START
#define SYM_TYPED_FUNC_START	SYM_FUNC_START
#endif

/* A kernel without RET has no return thunks. */
#ifndef RET
#define RET			ret
#endif

#else /* __ASSEMBLER__ */

#include <asm/cpufeature.h>
#include <asm/fpu/api.h>
#include <asm/fpu/xcr.h>
#include <linux/irqflags.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(5, 10, 11)
#define kernel_fpu_begin_mask(mask)	kernel_fpu_begin()
#endif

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

/*
 * Whether these registers' state is switched on.  cpu_has_xfeatures() is due to
 * go in 7.5, and XCR0 gives the same answer on every kernel.
 */
static inline bool xstate_enabled(u64 mask)
{
	return boot_cpu_has(X86_FEATURE_XSAVE) &&
	       (xgetbv(XCR_XFEATURE_ENABLED_MASK) & mask) == mask;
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

#endif /* !__ASSEMBLER__ */
#endif /* XTS_AESNI_COMPAT_H */
