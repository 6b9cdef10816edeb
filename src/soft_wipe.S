/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Clearing up after the software AES.
 *
 * C cannot name what the compiler spills or leaves in scratch registers, nor the
 * registers that an interrupt saves on the stack.  But all of that is in a known
 * place once the function has returned: below its caller's frame.
 */
#include "compat.h"

/* The software AES goes about 900 bytes deep, and an interrupt's registers 200 more. */
#ifdef CONFIG_KASAN
#define DEPTH	4096
#else
#define DEPTH	2048
#endif

.text

/* void soft_aes_wipe(void) */
SYM_FUNC_START(soft_aes_wipe)
	/* Registers first: once %rsp has moved, an interrupt saves them beyond the wipe. */
	.irp register, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
	xor		%\register, %\register
	.endr
	sub		$DEPTH, %rsp
	mov		%rsp, %rdi
	mov		$DEPTH / 8, %ecx
	rep stosq
	add		$DEPTH, %rsp
	RET
SYM_FUNC_END(soft_aes_wipe)
