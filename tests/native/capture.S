/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * capture(function, arguments, out, stack_top)
 *
 * Call function with the eight words at arguments, on the given stack, with the
 * other scratch registers zeroed.  Then store the nine scratch general registers
 * at out, and the sixteen SSE registers after them.
 */
#include <linux/linkage.h>

.text
SYM_TYPED_FUNC_START(capture)
	push		%rbp
	push		%rbx
	mov		%rsp, %rbp
	mov		%rcx, %rsp
	mov		%rdx, %rbx
	mov		%rdi, %r11
	mov		%rsi, %rax
	.irp reg, rdi, rsi, rdx, rcx, r8, r9
	mov		(%rax), %\reg
	add		$8, %rax
	.endr
	push		8(%rax)
	push		(%rax)
	xor		%eax, %eax
	xor		%r10d, %r10d
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	pxor		%xmm\i, %xmm\i
	.endr

	call		*%r11

	.irp reg, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	mov		%\reg, (%rbx)
	add		$8, %rbx
	.endr
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movdqu		%xmm\i, 16*\i(%rbx)
	.endr
	mov		%rbp, %rsp
	pop		%rbx
	pop		%rbp
	RET
SYM_FUNC_END(capture)
