/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the assembly, the software AES, slot.h and hint.h take from the kernel's
 * headers, so that programs can compile them unchanged.  shim.mk puts this file
 * in those headers' places.
 */
#ifndef XTS_AESNI_SHIM_KERNEL_H
#define XTS_AESNI_SHIM_KERNEL_H

#ifdef __ASSEMBLER__

#define SYM_FUNC_START(name)		.globl name; .type name, @function; .balign 16; name:
#define SYM_TYPED_FUNC_START		SYM_FUNC_START
#define SYM_FUNC_END(name)		.size name, . - name
#ifndef RET
#define RET				ret
#endif

#else

/* The C library needs the real one. */
#include_next <linux/types.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;

#define L1_CACHE_BYTES		64
#define PAGE_ALIGNED(address)	((address) % 4096 == 0)
#define __aligned(bytes)	__attribute__((__aligned__(bytes)))
#define noinline		__attribute__((__noinline__))
#define memzero_explicit	explicit_bzero
#define unlikely(x)		__builtin_expect(x, 0)
#define is_power_of_2(x)	(__builtin_popcountl(x) == 1)
#define __ffs			__builtin_ctzl
#define prefetch		__builtin_prefetch
#define cmpxchg			__sync_val_compare_and_swap
#define READ_ONCE(x)		__atomic_load_n(&(x), __ATOMIC_RELAXED)
#define smp_store_release(p, x)	__atomic_store_n(p, x, __ATOMIC_RELEASE)

static inline u64 ror64(u64 word, unsigned int count)
{
	return word >> (count & 63) | word << (-count & 63);
}

/* As on x86: two instructions make a mask, and a third applies it. */
static inline u64 array_index_nospec(u64 index, u64 size)
{
	u64 mask;

	asm volatile("cmp %1, %2; sbb %0, %0" : "=r" (mask) : "g" (size), "r" (index) : "cc");
	return index & mask;
}

#endif /* __ASSEMBLER__ */
#endif /* XTS_AESNI_SHIM_KERNEL_H */
