/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tweaks for 16-byte vectors, which the main loop can make in two ways.
 *
 * On AMD, general registers are faster: the integer units are otherwise idle,
 * whereas vector code would take turns with the AES rounds.  Intel's integer and
 * vector units share their ports, so there the shorter vector code wins, most of
 * all when another thread has half of the core.  XTS_VECTOR_TWEAKS asks for it.
 * Only avx has that loop: without VEX, copies would make it nearly as long.
 *
 * This is part of xts_aesni_asm.S.
 */

#define LO		%rbx	/* the newest table entry */
#define HI		%r12
#define CARRY		%r13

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
	mov		HI, CARRY
	sar		$63, CARRY
	and		$POLY, CARRY
	add		LO, LO
	adc		HI, HI
	xor		STEP_LO, LO
	xor		STEP_HI, HI
	xor		CARRY, LO
	mov		LO, \dst
	mov		HI, 8+\dst
.endm

/* Put the dwords whose top bits carry, when TWEAK doubles, where they carry to. */
.macro _carries
	_v pshufd,	$0x13, TWEAK, CARRIES
.endm

/* Double TWEAK.  Doubling CARRIES beside it keeps a shuffle off the chain. */
.macro _double
	.if AVX
	vpsrad		$31, CARRIES, TMP
	.else
	_mov		CARRIES, TMP
	psrad		$31, TMP
	.endif
	_op pand,	.Lcarries(%rip), TMP
	_op paddd,	CARRIES, CARRIES
	_op paddq,	TWEAK, TWEAK
	_xor		TMP, TWEAK
.endm

/*
 * Make the first batch's entries from TWEAK.  Nothing else is
 * running yet, so vector code gets them there sooner.
 */
.macro _xmm_first
	_carries
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	.if \i
	_double
	.endif
	_xor		FIRST_KEY, TWEAK, V\i
	_mov		V\i, 16*\i(TABLE)
	.endr
.endm

.macro _xmm_loop_setup
	mov		16*7(TABLE), LO
	mov		16*7+8(TABLE), HI

	_mov		FIRST_KEY, TWEAK
	_carries
	_double
	_xor		FIRST_KEY, TWEAK
	_mov		TWEAK, STEP_LO
.endm

/*
 * The share of the next batch's entries that is made after round \round.  They
 * come early, since a vector load must wait until both halves reach the cache.
 */
.macro _xmm_next round
	.if \round <= 4
	_scalar_tweak	32*\round-32(NEXT_TABLE)
	_scalar_tweak	32*\round-16(NEXT_TABLE)
	.endif
.endm

/* The same in vector code, which goes on from where _xmm_first left TWEAK. */
.macro _xmm_vector_next round
	.if \round == 1
	_carries	/* they last only 32 doublings */
	.endif
	.if \round <= 8
	_double
	_xor		FIRST_KEY, TWEAK, TMP
	_mov		TMP, 16*\round-16(NEXT_TABLE)
	.endif
.endm
