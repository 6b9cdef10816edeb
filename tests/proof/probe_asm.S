/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * probe(lanes): load every register from "state", run the instruction in
 * "slot", and store every register back.  Vectors have 1, 2 or 4 lanes.
 */
#include "probe.h"

#define WORD(n)		state+8*(n)(%rip)

.macro _move insn, direction, reg, word
	.ifc \direction, load
	\insn		WORD(\word), \reg
	.else
	\insn		\reg, WORD(\word)
	.endif
.endm

.macro _general direction
	.set .Lword, PROBE_GENERAL
	.irp reg, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	_move		mov, \direction, %\reg, .Lword
	.set .Lword, .Lword + 1
	.endr
.endm

.macro _registers insn, direction, kind, numbers:vararg
	.irp i, \numbers
	_move		\insn, \direction, %\kind\i, PROBE_VECTORS+8*\i
	.endr
.endm

#define LOW_16		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define HIGH_16		16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

.macro _vectors direction
	cmpl		$2, lanes(%rip)
	je		.Lymm\@
	ja		.Lzmm\@
	_registers	movdqu, \direction, xmm, LOW_16
	jmp		.Ldone\@
.Lymm\@:
	_registers	vmovdqu, \direction, ymm, LOW_16
	jmp		.Ldone\@
.Lzmm\@:
	_registers	vmovdqu64, \direction, zmm, LOW_16, HIGH_16
.Ldone\@:
.endm

.bss
.balign 64
.globl state
state:
	.skip		8 * PROBE_WORDS
saved_rsp:
	.skip		8
lanes:
	.skip		4

.text
.globl probe
probe:
	.irp reg, rbx, rbp, r12, r13, r14, r15
	push		%\reg
	.endr
	mov		%rsp, saved_rsp(%rip)
	mov		%edi, lanes(%rip)
	_vectors	load
	push		WORD(PROBE_FLAGS)
	popf
	_general	load
	jmp		slot
.Lran:
	_general	store
	mov		saved_rsp(%rip), %rsp
	pushf
	pop		WORD(PROBE_FLAGS)
	_vectors	store
	.irp reg, r15, r14, r13, r12, rbp, rbx
	pop		%\reg
	.endr
	ret

.section .slot, "awx"
.globl slot, slot_end, jumped
slot:
	.skip		16
slot_end:
	movb		$1, WORD(PROBE_FELL)
jumped:
	jmp		.Lran
