/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The x86 interfaces that User-Mode Linux lacks.  The compiler reads this before
 * each module's source, ours and the stock driver's alike.
 *
 * UML is a host process, so the host kernel looks after its vector registers,
 * and hides the CPU flags of any whose state it does not save.
 */

/* The headers below would settle on a default before the source defines this. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kernel.h>
#include <linux/sched.h>
#include <linux/uaccess.h>
#include <asm/cpu_device_id.h>
#include <asm/cpufeature.h>
#include <asm/fpu/api.h>

#define kernel_fpu_begin_mask(mask)	kernel_fpu_begin()
#define fpregs_lock()			local_bh_disable()
#define fpregs_unlock()			local_bh_enable()
#define cpu_has_xfeatures(mask, name)	true

#define X86_VENDOR_INTEL		0

static inline bool uml_match_cpu(const struct x86_cpu_id *id)
{
	u32 leaf = 0, vendor;

	asm("cpuid" : "+a" (leaf), "=b" (vendor) : : "ecx", "edx");
	if (id->vendor == X86_VENDOR_INTEL && memcmp(&vendor, "GenuineIntel", sizeof(vendor)))
		return false;
	return boot_cpu_has(id->feature);
}

#define x86_match_cpu(ids)		uml_match_cpu(ids)

/* UML's own cannot be relocated in a module.  This costs what x86's does, but may not fault. */
#undef __get_kernel_nofault
#define __get_kernel_nofault(dst, src, type, label)	\
	((void)&&label, *(type *)(dst) = *(const type *)(src))

#define XFEATURE_MASK_SSE		0x02
#define XFEATURE_MASK_YMM		0x04
#define XFEATURE_MASK_AVX512		0xe0
