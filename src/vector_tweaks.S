/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tweaks in vector registers, for VAES.  Each is the one eight blocks before
 * it times x^8: that tweak shifted up a byte, plus a fold, which is the byte
 * shifted out times POLY.  A whole batch's folds fit one register and are made
 * together.  A carry-less multiply for each vector is a tenth slower on Zen 3,
 * where it competes with the AES rounds.  General registers are as fast there
 * for AES-256, but a fifth slower for AES-128.
 *
 * This is part of xts_aesni_asm.S.  V12 and up hold the eight newest tweaks.
 */

#define FOLDS		V11
#define STEP		V11	/* in the main loop, whose folds are in memory */
#define STEP_LOW_WORD	(%rsp)	/* in every word */

.section .rodata
.balign 64

/* Eight shuffles.  The nth moves word n of each lane to the bottom, alone. */
.Lpick_word:
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	.rept 4
	.byte	2 * \n, 2 * \n + 1
	.fill	14, 1, 0x80
	.endr
	.endr

/*
 * Shuffles from the tweaks' top bytes, as _gather leaves them, to a word for
 * each byte that a batch shifts out.  They are named for the vector size.
 */
.macro _words words:vararg
	.rept 4
	.irp byte, \words
	.byte	\byte, 0x80
	.endr
	.endr
.endm
.Lnext_32:
	_words	3, 7, 11, 15, 2, 6, 10, 14
.Lafter_next_32:
	_words	1, 5, 9, 13, 0, 4, 8, 12
.Lnext_64:
	_words	11, 15, 10, 14, 9, 13, 8, 12
.Lafter_next_64:
	_words	3, 7, 2, 6, 1, 5, 0, 4

/* Shift counts for multiplying lane j by x^j. */
.Lshift_left:
	.quad	0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7
.Lshift_right:
	.quad	64, 64, 63, 63, 62, 62, 61, 61, 60, 60, 59, 59, 58, 58, 57, 57

/* What _gather would find before the first batch: the top dword >> (8 - j). */
.Lshift_top_64:
	.long	0, 0, 8, 4,  0, 0, 7, 3,  0, 0, 6, 2,  0, 0, 5, 1
.Lshift_top_32:
	.long	8, 6, 4, 2,  7, 5, 3, 1

/* Turn the top bytes in \folds into the folds of a \batch, word n for vector n. */
.macro _fold batch, folds
	.if VL == 32
	vpshufb		.L\batch\()_32(%rip), \folds, \folds
	.else
	vpshufb		.L\batch\()_64(%rip), \folds, \folds
	.endif
	vpaddw		\folds, \folds, TMP
	_xor		TMP, \folds
	vpaddw		TMP, TMP, TMP
	_xor		TMP, \folds
	vpsllw		$5, TMP, TMP
	_xor		TMP, \folds
.endm

/* Gather the top bytes of the eight newest tweaks in \folds. */
.macro _gather folds
	vpunpckhdq	V13, V12, \folds
	.if VL == 32
	vpunpckhdq	V15, V14, TMP
	vpunpckhqdq	TMP, \folds, \folds
	.endif
.endm

/* Run \macro with \n and the register whose turn it is to make vector \n. */
.macro _in_turn macro, n
	.irp i, 12, 13, 14, 15
	.if \i - 12 == \n % (128 / VL)
	\macro		\n, V\i
	.endif
	.endr
.endm

/* Add vector \n's folds to the shifted \tweaks, and make its \entries in \table. */
.macro _add_folds n, tweaks, entries, table
	vpshufb		.Lpick_word+64*\n(%rip), FOLDS, TMP
	_xor		TMP, \tweaks
	_xor		FIRST_KEY, \tweaks, \entries
	_mov		\entries, VL*\n(\table)
.endm

/*
 * The first eight tweaks have none before them.  Tweak j is the one in V6
 * shifted up j bits, V7 supplying the bits that cross its middle.
 */
.macro _first_vector n, tweaks
	.if VL * \n < 128
	vpsllvq		.Lshift_left+VL*\n(%rip), V6, \tweaks
	vpsrlvq		.Lshift_right+VL*\n(%rip), V7, TMP
	_xor		TMP, \tweaks
	.else
	vpslldq		$1, \tweaks, \tweaks
	.endif
	_add_folds	\n, \tweaks, V\n, TWEAKS
.endm

/* Make the first batch's entries from the tweak in %xmm12. */
.macro _vector_first_tweaks
	.if VL == 32
	vinserti128	$1, %xmm12, V12, V6
	vpshufd		$0xff, V6, FOLDS
	vpsrlvd		.Lshift_top_32(%rip), FOLDS, FOLDS
	.else
	vshufi32x4	$0, V12, V12, V6
	vpshufd		$0xff, V6, FOLDS
	vpsrlvd		.Lshift_top_64(%rip), FOLDS, FOLDS
	.endif
	_fold		next, FOLDS
	vpslldq		$8, V6, V7
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	_in_turn	_first_vector, \n
	.endr
.endm

.macro _second_vector n, tweaks
	vpslldq		$1, \tweaks, \tweaks
	_add_folds	\n, \tweaks, TMP, NEXT_TWEAKS
.endm

/* The share of a second batch's tweaks that is made after round \round. */
.macro _second_tweaks round
	.if \round == 1
	_gather		FOLDS
	_fold		next, FOLDS
	.elseif \round <= 9
	_in_turn	_second_vector, (\round-2)
	.endif
.endm

/*
 * The main loop does the same in fewer steps, since on AMD each one delays a
 * round.  It works on entries: with k the first round key, the entry after t + k
 * is (t + k) shifted, plus t's fold, plus STEP, which is k plus k shifted.  One
 * blend puts a fold on STEP, and loading the folds at an offset picks the word.
 * Such a load cannot be forwarded from the store, so folds are stored a batch
 * early, just below the table of the batch that will read them.
 */
.macro _store_folds batch, key_dword, table
	_gather		ROUND_KEY	/* which is free between rounds */
	vpbroadcastd	KEYS+4*\key_dword(KEY), TMP
	_xor		TMP, ROUND_KEY
	_fold		\batch, ROUND_KEY
	_xor		STEP_LOW_WORD, ROUND_KEY
	_mov		ROUND_KEY, -VL(\table)
.endm

.macro _next_vector n, entries
	vpslldq		$1, \entries, \entries
	.if VL == 32
	vpblendw	$1, 2*\n-VL(TWEAKS), STEP, TMP
	.else
	vpblendmw	2*\n-VL(TWEAKS), STEP, TMP{%k1}
	.endif
	_xor		TMP, \entries
	_mov		\entries, VL*\n(NEXT_TWEAKS)
.endm

.macro _vector_loop_setup
	.if VL == 32
	_mov		V4, V12
	_mov		V5, V13
	_mov		V6, V14
	_mov		V7, V15
	.else
	_mov		V6, V12
	_mov		V7, V13
	mov		$0x01010101, %r8d
	kmovd		%r8d, %k1
	.endif
	vpslldq		$1, FIRST_KEY, STEP
	_xor		FIRST_KEY, STEP
	vpbroadcastw	%xmm11, TMP
	_mov		TMP, STEP_LOW_WORD
	_store_folds	next, 3, TWEAKS
.endm

/* The share of the next batch's entries that is made after round \round. */
.macro _vector_next_tweaks round
	.if \round == 1
	/* With 64-byte vectors a batch shifts out all of the top dword. */
	_store_folds	after_next, (4-VL/32), NEXT_TWEAKS
	.elseif \round <= 9
	_in_turn	_next_vector, (\round-2)
	.endif
.endm
