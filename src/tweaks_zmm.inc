/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tweaks for 64-byte vectors.  A batch starts with its 32 in T0 to T7, so there
 * is no table to fill or wipe.  To multiply a tweak by a power of x, shift it up
 * and add the bits shifted out times POLY, which a carry-less multiply gives.
 *
 * This is part of xts_aesni_asm.S.
 */

	.set T0, %zmm16
	.set T1, %zmm17
	.set T2, %zmm18
	.set T3, %zmm19
	.set T4, %zmm20
	.set T5, %zmm21
	.set T6, %zmm22
	.set T7, %zmm23

/* In the main loop, each tweak XORed with the last round's key */
	.set L0, %zmm24
	.set L1, %zmm25
	.set L2, %zmm26
	.set L3, %zmm27
	.set L4, %zmm28
	.set L5, %zmm29
	.set L6, %zmm30
	.set L7, %zmm31

#define POLYS		%zmm11	/* in each lane */
#define LOW_HALVES	%zmm13	/* of TWEAK, moved up to the high ones */
#define LAST_KEY	%zmm13	/* later, in the main loop */

/* vpternlog's table for a ^ b ^ c */
#define XOR3		0x96

.section .rodata
.balign 16

/* A shuffle that takes these bytes to the bottom of a lane, and clears the rest. */
.macro _bytes bytes:vararg
0:	.byte	\bytes
	.fill	16 - (. - 0b), 1, 0x80
.endm

/* A tweak's top one, two and three bytes, with room for each one's product */
.Lpack:
	_bytes	15, 0x80,  14, 15, 0x80,  13, 14, 15
.Lunpack:
	_bytes	0, 1
	_bytes	2, 3, 4
	_bytes	5, 6, 7, 8

.text

/* Vector \n of the first eight tweaks, of which tweak j is TWEAK times x^j */
.macro _zmm_shift_bits n
	vpsrlvq		.Lshift_right+64*\n(%rip), TWEAK, TMP
	vpclmulqdq	$0x01, POLYS, TMP, TMP
	_mov		TWEAK, T\n
	vpshldvq	.Lshift_left+64*\n(%rip), LOW_HALVES, T\n
	_xor		TMP, T\n
.endm

/* \even and \odd = T0 and T1 times x^(8 * \bytes).  V0 and V1 have the products. */
.macro _zmm_shift_bytes bytes, even, odd
	_broadcast	.Lunpack+16*(\bytes-1)(%rip), V2
	vpshufb		V2, V0, TMP
	vpslldq		$\bytes, T0, \even
	_xor		TMP, \even
	vpshufb		V2, V1, TMP
	vpslldq		$\bytes, T1, \odd
	_xor		TMP, \odd
.endm

/*
 * Make the first batch's tweaks from TWEAK, using V0 to V2.  None waits for more
 * than one other.  Multiplies are slow on AMD, so T2 to T7 share two.
 */
.macro _zmm_first
	_broadcast	.Lcarries(%rip), POLYS
	vpslldq		$8, TWEAK, LOW_HALVES
	_zmm_shift_bits	0
	_zmm_shift_bits	1
	_broadcast	.Lpack(%rip), V2
	vpshufb		V2, T0, V0
	vpclmulqdq	$0x00, POLYS, V0, V0
	vpshufb		V2, T1, V1
	vpclmulqdq	$0x00, POLYS, V1, V1
	_zmm_shift_bytes 1, T2, T3
	_zmm_shift_bytes 2, T4, T5
	_zmm_shift_bytes 3, T6, T7
.endm

.macro _zmm_loop_setup
	_broadcast	KEYS(LAST), LAST_KEY
.endm

/*
 * After each of eight rounds, make one vector's last key and move its tweaks on
 * by a batch.  Done between batches, this would leave the AES units waiting.
 */
.macro _zmm_next round
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	.if \round == \i + 1
	_xor		T\i, LAST_KEY, L\i
	vpsrldq		$12, T\i, TMP
	vpclmulqdq	$0x00, POLYS, TMP, TMP
	vpslldq		$4, T\i, T\i
	_xor		TMP, T\i
	.endif
	.endr
.endm

/* This leaves the flags alone.  A lone batch never has L0 to L7 to wipe. */
.macro _zmm_loop_done
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_xor		L\i, L\i
	.endr
.endm

/* End a batch whose rounds ran with the macro \beside, and store it. */
.macro _zmm_last_round insn, beside
	.ifc \beside, _next_tweaks
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_op \insn,	L\i, V\i
	_mov		V\i, VL*\i(DST)
	.endr
	.else
	_broadcast	KEYS(LAST), ROUND_KEY
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_xor		T\i, ROUND_KEY, TMP
	_op \insn,	TMP, V\i
	_mov		V\i, VL*\i(DST)
	.endr
	.endif
.endm

/* After less than a batch: drop the WIDTH bytes of tweaks just used from V0. */
.macro _zmm_next_entries
	.if WIDTH == 64
	_xor		FIRST_KEY, T1, V0
	_mov		T2, T1
	_mov		T3, T2
	_mov		T4, T3
	_mov		T5, T4
	_mov		T6, T5
	_mov		T7, T6
	.else
	vshufi32x4	$0x39, %zmm0, %zmm0, %zmm0
	.endif
.endm
