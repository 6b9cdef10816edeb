/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Assembler macros that spell one operation for SSE, AVX and AVX-512.  They
 * depend on AVX, which says whether VEX coding is allowed, and on the width
 * chosen with _width.
 */

/* Make V0 to V15 the registers of \bytes bytes. */
.macro _width bytes
	.set WIDTH, \bytes
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	.if WIDTH == 16
	.set V\i, %xmm\i
	.elseif WIDTH == 32
	.set V\i, %ymm\i
	.else
	.set V\i, %zmm\i
	.endif
	.endr
.endm

/* An instruction whose operands are the same with and without VEX. */
.macro _v insn, operands:vararg
	.if AVX
	v\insn		\operands
	.else
	\insn		\operands
	.endif
.endm

.macro _mov src, dst
	.if WIDTH == 64
	vmovdqu64	\src, \dst
	.else
	_v movdqu,	\src, \dst
	.endif
.endm

/* \dst = \insn(\dst, \src).  SSE needs a \src in memory to be aligned. */
.macro _op insn, src, dst
	.if AVX
	v\insn		\src, \dst, \dst
	.else
	\insn		\src, \dst
	.endif
.endm

/* \dst = \a ^ \b, or \dst ^= \a.  SSE needs an \a in memory to be aligned. */
.macro _xor a, b, dst
	.ifb \dst
	_xor		\a, \b, \b
	.elseif WIDTH == 64
	vpxord		\a, \b, \dst
	.elseif AVX
	vpxor		\a, \b, \dst
	.else
	.ifnc \b, \dst
	movdqa		\b, \dst
	.endif
	pxor		\a, \dst
	.endif
.endm

/* Load 16 bytes into every lane. */
.macro _broadcast src, dst
	.if WIDTH == 16
	_mov		\src, \dst
	.elseif WIDTH == 32
	vbroadcasti128	\src, \dst
	.else
	vbroadcasti32x4	\src, \dst
	.endif
.endm

/* Copy the register \vector's first lane into its others. */
.macro _spread vector
	.if WIDTH == 32
	vperm2i128	$0, \vector, \vector, \vector
	.elseif WIDTH == 64
	vshufi32x4	$0, \vector, \vector, \vector
	.endif
.endm
