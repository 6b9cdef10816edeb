/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tweaks for 64-byte vectors.  A batch's 32 stay in T0 to T7, so there is no
 * table to fill or wipe.  To multiply a tweak by a power of x, shift it up and
 * add the bits shifted out times POLY, which one carry-less multiply gives.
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

#define POLYS		%zmm11	/* in each lane */
#define LOW_HALVES	%zmm13	/* of TWEAK, moved up to the high ones */

/* vpternlog's table for a ^ b ^ c */
#define XOR3		0x96

/* \dst = \src times x^(8 * \bytes) */
.macro _zmm_shift_bytes bytes, src, dst
	vpsrldq		$16-\bytes, \src, TMP
	vpclmulqdq	$0x00, POLYS, TMP, TMP
	vpslldq		$\bytes, \src, \dst
	_xor		TMP, \dst
.endm

/* Vector \n of the first eight tweaks, of which tweak j is TWEAK times x^j */
.macro _zmm_shift_bits n
	vpsrlvq		.Lshift_right+64*\n(%rip), TWEAK, TMP
	vpclmulqdq	$0x01, POLYS, TMP, TMP
	_mov		TWEAK, T\n
	vpshldvq	.Lshift_left+64*\n(%rip), LOW_HALVES, T\n
	_xor		TMP, T\n
.endm

/* Make the first batch's tweaks from TWEAK.  None waits for more than one other. */
.macro _zmm_first
	_broadcast	.Lcarries(%rip), POLYS
	vpslldq		$8, TWEAK, LOW_HALVES
	_zmm_shift_bits	0
	_zmm_shift_bits	1
	_zmm_shift_bytes 1, T0, T2
	_zmm_shift_bytes 1, T1, T3
	_zmm_shift_bytes 2, T0, T4
	_zmm_shift_bytes 2, T1, T5
	_zmm_shift_bytes 3, T0, T6
	_zmm_shift_bytes 3, T1, T7
.endm

/* A batch needs its tweaks until its last round, so the next ones wait for _advance. */
.macro _zmm_loop_setup
.endm

.macro _zmm_next round
.endm

.macro _zmm_advance
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_zmm_shift_bytes 4, T\i, T\i
	.endr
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
