/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tweaks in general registers, for 16-byte vectors.  The integer units are
 * otherwise idle, whereas vector code would take turns with the AES rounds.
 * This is part of xts_aesni_asm.S.
 */

#define LO		%rbx	/* the newest table entry */
#define HI		%r12

/*
 * With k the first round key, the entry after t + k is tx + k, which is
 * (t + k)x + (kx + k).  That last term gives k away, so it stays out of general
 * registers, which interrupts leave on the stack and an oops prints.
 */
#define STEP_LO		0(%rsp)
#define STEP_HI		8(%rsp)

.section .rodata
.balign 16
.Lcarries:
	.quad	POLY, 1

/* Double HI:LO, keeping the first round key folded in, and store it at \dst. */
.macro _scalar_tweak dst
	mov		HI, SCRATCH
	sar		$63, SCRATCH
	and		$POLY, SCRATCH
	add		LO, LO
	adc		HI, HI
	xor		STEP_LO, LO
	xor		STEP_HI, HI
	xor		SCRATCH, LO
	mov		LO, \dst
	mov		HI, 8+\dst
.endm

/* Put the dwords whose top bits carry, when V12 doubles, where they carry to. */
.macro _carries
	_v pshufd,	$0x13, V12, V13
.endm

/* Double the tweak in V12.  Doubling V13 beside it keeps a shuffle off the chain. */
.macro _double
	_mov		V13, TMP
	_op psrad,	$31, TMP
	_op pand,	.Lcarries(%rip), TMP
	_op paddd,	V13, V13
	_op paddq,	V12, V12
	_xor		TMP, V12
.endm

/*
 * Make the first batch's entries from the tweak in V12.  Nothing else is
 * running yet, so vector code gets them there sooner.
 */
.macro _scalar_first_tweaks
	_carries
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	.if \i
	_double
	.endif
	_xor		FIRST_KEY, V12, V\i
	_mov		V\i, 16*\i(TWEAKS)
	.endr
.endm

.macro _scalar_loop_setup
	mov		16*7(TWEAKS), LO
	mov		16*7+8(TWEAKS), HI

	_mov		FIRST_KEY, V12
	_carries
	_double
	_xor		FIRST_KEY, V12
	_mov		V12, STEP_LO
.endm

/*
 * The share of the next batch's entries that is made after round \round.  They
 * come early, since a vector load must wait until both halves reach the cache.
 */
.macro _scalar_next_tweaks round
	.if \round <= 4
	_scalar_tweak	32*\round-32(NEXT_TWEAKS)
	_scalar_tweak	32*\round-16(NEXT_TWEAKS)
	.endif
.endm
