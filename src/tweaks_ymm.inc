/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tweaks for 32-byte vectors.  Each is the one eight blocks before it times x^8:
 * that tweak shifted up a byte, plus a fold, which is the byte shifted out times
 * POLY.  For example, with the top byte first:
 *
 *	tweak j		c1 22 33 ... ee ff 10
 *	shifted		22 33 ... ee ff 10 00	c1 falls out
 *	fold		             .. 62 c7	c1 ^ c1 << 1 ^ c1 << 2 ^ c1 << 7
 *	tweak j + 8	22 33 ... ee ff 72 c7
 *
 * A fold is a word, so a batch's 16 fit one register and are made together.  A
 * carry-less multiply for each vector is a tenth slower on Zen 3, where it
 * competes with the AES rounds.  General registers are as fast there for AES-256,
 * but a fifth slower for AES-128.
 *
 * This is part of xts_aesni_asm.S.
 */

/* The eight newest tweaks.  Vector n of a batch is made in NEWEST(n % 4). */
#define NEWEST0		V12
#define NEWEST1		V13
#define NEWEST2		V14
#define NEWEST3		V15

#define FOLDS		V11
#define STEP		V11	/* in the main loop, whose folds are in memory */
#define STEP_LOW_WORD	(%rsp)	/* in every word */

.section .rodata
.balign 64

/* Shift counts for multiplying lane j by x^j. */
.Lshift_left:
	.quad	0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7
.Lshift_right:
	.quad	64, 64, 63, 63, 62, 62, 61, 61, 60, 60, 59, 59, 58, 58, 57, 57

/* What _gather would find before the first batch: the top dword >> (8 - j). */
.Lshift_top:
	.long	8, 6, 4, 2,  7, 5, 3, 1

/* A shuffle that takes each of \bytes to a word of its own, in both lanes. */
.macro _words bytes:vararg
	.rept 2
	.irp byte, \bytes
	.byte	\byte, 0x80
	.endr
	.endr
.endm

/* From the top dwords, as _gather leaves them, the bytes that a batch shifts out. */
.Lnext:
	_words	3, 7, 11, 15, 2, 6, 10, 14
.Lafter_next:
	_words	1, 5, 9, 13, 0, 4, 8, 12

/* Eight shuffles.  The nth moves word n of each lane to the bottom, alone. */
.Lpick_word:
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	.rept 2
	.byte	2 * \n, 2 * \n + 1
	.fill	14, 1, 0x80
	.endr
	.endr

/* Gather the top dwords of the eight newest tweaks in \folds. */
.macro _gather folds
	vpunpckhdq	NEWEST1, NEWEST0, \folds
	vpunpckhdq	NEWEST3, NEWEST2, TMP
	vpunpckhqdq	TMP, \folds, \folds
.endm

/* Turn those into the folds of a \batch, word n for vector n. */
.macro _fold batch, folds
	vpshufb		.L\batch(%rip), \folds, \folds
	vpaddw		\folds, \folds, TMP
	_xor		TMP, \folds
	vpaddw		TMP, TMP, TMP
	_xor		TMP, \folds
	vpsllw		$5, TMP, TMP
	_xor		TMP, \folds
.endm

/* Run \macro with \n and the register whose turn it is to make vector \n. */
.macro _in_turn macro, n
	.irp i, 12, 13, 14, 15
	.if \i - 12 == \n % 4
	\macro		\n, V\i
	.endif
	.endr
.endm

/* Add vector \n's folds to the shifted \tweaks, and make its \entries in \table. */
.macro _add_folds n, tweaks, entries, table
	vpshufb		.Lpick_word+32*\n(%rip), FOLDS, TMP
	_xor		TMP, \tweaks
	_xor		FIRST_KEY, \tweaks, \entries
	_mov		\entries, 32*\n(\table)
.endm

/*
 * The first eight tweaks have none before them.  Tweak j is the one in V6
 * shifted up j bits, V7 supplying the bits that cross its middle.
 */
.macro _first_vector n, tweaks
	.if \n < 4
	vpsllvq		.Lshift_left+32*\n(%rip), V6, \tweaks
	vpsrlvq		.Lshift_right+32*\n(%rip), V7, TMP
	_xor		TMP, \tweaks
	.else
	vpslldq		$1, \tweaks, \tweaks
	.endif
	_add_folds	\n, \tweaks, V\n, TABLE
.endm

/* Make the first batch's entries from TWEAK. */
.macro _ymm_first
	_mov		TWEAK, V6
	vpshufd		$0xff, TWEAK, FOLDS
	vpsrlvd		.Lshift_top(%rip), FOLDS, FOLDS
	_fold		next, FOLDS
	vpslldq		$8, V6, V7
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	_in_turn	_first_vector, \n
	.endr
.endm

.macro _second_vector n, tweaks
	vpslldq		$1, \tweaks, \tweaks
	_add_folds	\n, \tweaks, TMP, NEXT_TABLE
.endm

/* The share of a second batch's entries that is made after round \round. */
.macro _ymm_second round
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
.macro _store_folds batch, table
	_gather		ROUND_KEY	/* which is free between rounds */
	vpbroadcastd	KEYS+12(KEY), TMP
	_xor		TMP, ROUND_KEY
	_fold		\batch, ROUND_KEY
	_xor		STEP_LOW_WORD, ROUND_KEY
	_mov		ROUND_KEY, -32(\table)
.endm

.macro _next_vector n, entries
	vpslldq		$1, \entries, \entries
	vpblendw	$1, 2*\n-32(TABLE), STEP, TMP
	_xor		TMP, \entries
	_mov		\entries, 32*\n(NEXT_TABLE)
.endm

.macro _ymm_loop_setup
	_mov		V4, NEWEST0
	_mov		V5, NEWEST1
	_mov		V6, NEWEST2
	_mov		V7, NEWEST3
	vpslldq		$1, FIRST_KEY, STEP
	_xor		FIRST_KEY, STEP
	vpbroadcastw	%xmm11, TMP
	_mov		TMP, STEP_LOW_WORD
	_store_folds	next, TABLE
.endm

/* The share of the next batch's entries that is made after round \round. */
.macro _ymm_next round
	.if \round == 1
	_store_folds	after_next, NEXT_TABLE
	.elseif \round <= 9
	_in_turn	_next_vector, (\round-2)
	.endif
.endm
