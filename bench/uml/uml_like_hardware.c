// SPDX-License-Identifier: GPL-2.0-only
/*
 * Take from a throwaway User-Mode Linux guest two costs that hardware lacks, and
 * that would hide the cipher's.  bench/disk loads this.  It cannot be undone.
 */

#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <uapi/asm-generic/mman-common.h>

#define HOST_MPROTECT	10
#define HOST_MADVISE	28
#define OPCODE_RET	0xc3

/* The first megabytes hold the kernel's image, which is mapped apart. */
#define IMAGE_SIZE	SZ_32M

static unsigned long ipi_masks[2];
module_param_array(ipi_masks, ulong, NULL, 0);
MODULE_PARM_DESC(ipi_masks, "Addresses of os_local_ipi_enable() and os_local_ipi_disable()");

static unsigned int huge_mib;
module_param(huge_mib, uint, 0444);
MODULE_PARM_DESC(huge_mib, "How much memory the host put in huge pages");

static long __init host_call(long number, unsigned long address, unsigned long length, long what)
{
	asm volatile("syscall"
		     : "+a" (number) : "D" (address), "S" (length), "d" (what)
		     : "rcx", "r11", "memory");
	return number;
}

/* Masking interrupts is a host system call, 6 us a bio, for IPIs that one CPU never gets. */
static int __init drop_ipi_masks(void)
{
	unsigned int i;

	if (num_possible_cpus() != 1)
		return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(ipi_masks); i++) {
		if (!ipi_masks[i] || host_call(HOST_MPROTECT, ipi_masks[i] & PAGE_MASK, PAGE_SIZE,
					       PROT_READ | PROT_WRITE | PROT_EXEC))
			return -EINVAL;
		*(u8 *)ipi_masks[i] = OPCODE_RET;
	}
	return 0;
}

/* A real kernel maps all memory with huge pages.  Hosts before Linux 6.1 refuse this. */
static void __init use_huge_pages(void)
{
	unsigned long at;

	for (at = uml_physmem + IMAGE_SIZE; at + SZ_2M <= high_physmem; at += SZ_2M) {
		READ_ONCE(*(u8 *)at);
		if (!host_call(HOST_MADVISE, at, SZ_2M, MADV_COLLAPSE))
			huge_mib += 2;
	}
}

static int __init like_hardware_init(void)
{
	use_huge_pages();
	return drop_ipi_masks();
}
module_init(like_hardware_init);

MODULE_DESCRIPTION("Makes User-Mode Linux's costs more like hardware's");
MODULE_LICENSE("GPL");
