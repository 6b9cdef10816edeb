/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * XTS-AES on flat buffers.  src/xts_aesni.h has the functions' contract.
 *
 *	path	 vector	 needs				  tweaks
 *	sse	 16 B	 AES-NI, SSSE3			  src/tweaks_xmm.inc
 *	avx	 16 B	 AES-NI, AVX			  src/tweaks_xmm.inc
 *	vaes256	 32 B	 VAES, AVX2			  src/tweaks_ymm.inc
 *	vaes512	 64 B	 VAES, VPCLMULQDQ, AVX-512 VBMI2  src/tweaks_zmm.inc
 *
 * The AES units set the speed limit, so everything here serves to keep them
 * busy.  The main loop takes a batch of eight vectors, which covers their
 * latency on every CPU, and loads each round key once a batch.  Ten or twelve
 * would gain 3% at most on Zen 3, and do not divide a sector.
 *
 * With 16 registers that leaves none for a batch's tweaks, so they sit in a
 * table on the stack.  While one batch goes through its rounds, the next one's
 * tweaks are made in a second table.  An entry of a table is a tweak XORed with
 * the first round key, and AES's last round takes the tweak in with its key, so
 * a vector costs two XORs beside its rounds.  With 32 registers there is no table.
 *
 * Only the length, the flags and the key size steer branches and addresses.
 * "make prove" checks that, and the results, on the machine code.
 */
#include "src/compat.h"
#include "src/vector.inc"
#include "src/xts_aesni.h"

/* Arguments */
#define KEY		%rdi
#define SRC		%rsi
#define DST		%rdx
#define LEN		%ecx
#define LEN64		%rcx
#define TWEAK_AT	%r8
#define SRC_AHEAD	%r9
#define DST_AHEAD_ARG	16(%rbp)
#define FLAGS		24(%rbp)

#define DST_AHEAD	%r14
#define LAST		%rax	/* KEY plus the offset of the last round key */
#define TABLE		%r10	/* this batch's */
#define NEXT_TABLE	%r11

/* V0 to V7 hold the batch.  V11 and up, like other registers, serve the tweaks. */
#define ROUND_KEY	V8
#define FIRST_KEY	V9
#define TMP		V10
#define ZERO		V11	/* once no more tweaks are needed */
#define TWEAK		V12	/* a lone tweak, or the first in every lane */
#define CARRIES		V13	/* see _carries */

/* x^128 = x^7 + x^2 + x + 1 */
#define POLY		0x87

#include "src/tweaks_xmm.inc"
#include "src/tweaks_ymm.inc"
#include "src/tweaks_zmm.inc"

/* Run this path's macro for a \step in the making of tweaks. */
.macro _tweaks step, args:vararg
	.if VL == 16
	_xmm_\step	\args
	.elseif VL == 32
	_ymm_\step	\args
	.else
	_zmm_\step	\args
	.endif
.endm

.macro _next_tweaks round
	_tweaks		next, \round
.endm

.section .rodata
.balign 64

/* For each shift, what turns one IV into its neighbours. */
.Lneighbours:
	.irp shift, 0, 1, 2, 3
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	.quad	\n << \shift, 0
	.endr
	.endr

/* A window on this shifts a block by whole bytes. */
	.fill	16, 1, 0x80
.Lidentity:
	.byte	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	.fill	16, 1, 0x80

.text

/*
 * Run the macro \round for the number of each round but the last.  From round
 * 10 on it must leave the flags alone.
 */
.macro _rounds round, args:vararg
	.irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9
	\round		\n, \args
	.endr
	cmpl		$16*12, XTS_KEY_LAST(KEY)
	jb		.Lrounds_done\@
	\round		10, \args
	\round		11, \args
	je		.Lrounds_done\@
	\round		12, \args
	\round		13, \args
.Lrounds_done\@:
.endm

/* Round \n of the schedule at \keys, on each of \vectors. */
.macro _round n, insn, keys, vectors:vararg
	_broadcast	\keys+16*\n(KEY), ROUND_KEY
	.irp vector, \vectors
	_op \insn,	ROUND_KEY, \vector
	.endr
.endm

/* The same on one vector, whose key an instruction can load if it is one block. */
.macro _lone_round n, insn, keys, vector
	.if WIDTH == 16
	_op \insn,	\keys+16*\n(KEY), \vector
	.else
	_round		\n, \insn, \keys, \vector
	.endif
.endm

/*
 * Put the IV at \iv in TWEAK, ready for round 1.  Callers have just stored it in
 * halves, which a single load would have to wait for.
 */
.macro _load_iv iv
	_v movq,	(\iv), TWEAK
	_op movhps,	8(\iv), TWEAK
	_op pxor,	XTS_KEY_TWEAK(KEY), TWEAK
.endm

/* Make ROUND_KEY what turns a table entry into the key of the last round. */
.macro _last_key
	_broadcast	KEYS(LAST), ROUND_KEY
	_xor		FIRST_KEY, ROUND_KEY
.endm

/*
 * A batch prefetches as much as it does.  Prefetches in a burst hold up the
 * loads, so they are spread over the rounds.
 *
 * Disks decrypt in place, but encrypt into other pages, so only encryption
 * prefetches its destination.  PREFETCHW is no faster for that, and non-temporal
 * stores are much slower, because each sector must wait for them to drain.
 */
.macro _batch_round n, insn, beside
	_round		\n, \insn, KEYS, V0, V1, V2, V3, V4, V5, V6, V7
	.if \n <= 8 && (VL * (\n - 1)) % 64 == 0
	prefetcht0	VL*(\n-1)(SRC_AHEAD)
	.endif
	.if \n <= 8 && (VL * \n) % 64 == 0 && KEYS == XTS_KEY_ENC
	prefetcht0	VL*\n-64(DST_AHEAD)
	.endif
	\beside		\n
.endm

/*
 * Do the batch whose entries are in V0 to V7 and in TABLE, or whose tweaks are in
 * registers of their own.  The macro \beside runs after each round.
 */
.macro _crypt_batch insn, beside
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	.if VL == 64
	_mov		VL*\i(SRC), V\i
	vpternlogd	$XOR3, FIRST_KEY, T\i, V\i
	.elseif AVX
	_xor		VL*\i(SRC), V\i
	.else
	_mov		VL*\i(SRC), TMP
	_xor		TMP, V\i
	.endif
	.endr
	_rounds		_batch_round, \insn, \beside
	.if VL == 64
	_zmm_last_round	\insn\()last, \beside
	.else
	_last_key
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_xor		VL*\i(TABLE), ROUND_KEY, TMP
	_op \insn\()last, TMP, V\i
	_mov		V\i, VL*\i(DST)
	.endr
	.endif
.endm

.macro _advance
	.if VL < 64
	xchg		TABLE, NEXT_TABLE
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_mov		VL*\i(TABLE), V\i
	.endr
	.endif
	add		$BATCH, SRC
	add		$BATCH, DST
	add		$BATCH, SRC_AHEAD
	.if KEYS == XTS_KEY_ENC
	add		$BATCH, DST_AHEAD
	.endif
.endm

/* The main loop.  It leaves the carry set if part of a batch remains, and not a whole one. */
.macro _crypt_batches insn, beside
.Lbatch\@:
	_crypt_batch	\insn, \beside
	_advance
	sub		$BATCH, LEN
	ja		.Lbatch\@
	.if VL == 64
	_zmm_loop_done
	.endif
.endm

/* Do V1 with the table entries in \entries. */
.macro _crypt_vector insn, entries
	_xor		\entries, V1
	_rounds		_lone_round, \insn, KEYS, V1
	_last_key
	_xor		\entries, ROUND_KEY
	_op \insn\()last, ROUND_KEY, V1
.endm

/*
 * Take what is left of LEN a vector at a time, V0 holding that vector's entries.
 * Nothing ties one vector to the next, so the CPU overlaps them.
 */
.macro _crypt_singly insn
	cmp		$WIDTH, LEN
	jb		.Lsingly_done\@
.Lsingly\@:
	_mov		(SRC), V1
	_crypt_vector	\insn, V0
	_mov		V1, (DST)
	add		$WIDTH, SRC
	add		$WIDTH, DST
	.if VL == 64
	_zmm_next_entries
	.else
	add		$WIDTH, TABLE
	_mov		(TABLE), V0
	.endif
	sub		$WIDTH, LEN
	.if 2 * WIDTH != VL	/* or else this was the one odd block */
	cmp		$WIDTH, LEN
	jae		.Lsingly\@
	.endif
.Lsingly_done\@:
.endm

/*
 * Ciphertext stealing, of the whole block at SRC and the LEN bytes after it.
 * V0 is that block's entry and V2 becomes the next; \first and \second are those
 * two, which decryption takes in the other order.
 */
#define WINDOW		NEXT_TABLE

.macro _steal insn, first, second
	_xor		FIRST_KEY, V0, TWEAK
	_carries
	_double
	_xor		FIRST_KEY, TWEAK, V2

	_mov		(SRC), V1
	_crypt_vector	\insn, \first

	/* Bring the partial block down from the top of the last 16 bytes. */
	lea		.Lidentity+16(%rip), WINDOW
	sub		LEN64, WINDOW
	_mov		(WINDOW), V4
	_v movdqu,	(SRC,LEN64), V3
	_op pshufb,	V4, V3

	/* The result's first LEN bytes take its place. */
	_v movdqu,	-32(WINDOW,LEN64,2), V5
	_mov		V1, V6
	_op pshufb,	V5, V6
	_v movdqu,	V6, (DST,LEN64)

	/* The result's other bytes fill it up to a block. */
	_xor		TMP, TMP
	_op pcmpgtb,	V4, TMP
	_op pand,	TMP, V1
	_xor		V3, V1
	_crypt_vector	\insn, \second
	_mov		V1, (DST)
.endm

.macro _find_last_key
	mov		XTS_KEY_LAST(KEY), %eax
	add		KEY, LAST
.endm

.macro _wipe vectors:vararg
	_width		16
	.irp vector, \vectors
	_xor		\vector, \vector
	.endr
	_width		VL
.endm

.macro _return
	.if VL > 16
	vzeroupper
	.endif
	RET
.endm

/*
 * The frame is aligned vectors: one for the main loop's step, then the two
 * tables.  With VAES each table has a vector of folds below it.
 */
.macro _enter
	push		%rbp
	mov		%rsp, %rbp
	.set PUSHED, 0
	.if KEYS == XTS_KEY_ENC
	push		DST_AHEAD
	mov		DST_AHEAD_ARG, DST_AHEAD
	.set PUSHED, 8
	.endif
	.if VL == 16
	push		LO
	push		HI
	push		CARRY
	.set PUSHED, PUSHED + 24
	.set STRIDE, BATCH
	.else
	.set STRIDE, VL + BATCH
	.endif
	.if VL < 64
	.set FRAME, VL + 2 * STRIDE
	sub		$FRAME, %rsp
	and		$-VL, %rsp
	lea		FRAME-BATCH-STRIDE(%rsp), TABLE
	lea		FRAME-BATCH(%rsp), NEXT_TABLE
	.endif
	_find_last_key
.endm

.macro _make_zero
	.if VL < 64
	_wipe		ZERO
	.endif
.endm

/*
 * The share of the frame that the last batch wipes after round \round.  It needs
 * only TABLE, and stores at its end would delay the caller's next atomic.
 */
.macro _wipe_early round
	.if VL < 64 && \round <= 8
	_mov		ZERO, VL*(\round-1)(NEXT_TABLE)
	.elseif VL < 64 && \round == 9
	_mov		ZERO, (%rsp)
	.if VL == 32
	_mov		ZERO, -VL(TABLE)
	_mov		ZERO, -VL(NEXT_TABLE)
	.endif
	.endif
.endm

/* Wipe \bytes at \base, if there is a frame. */
.macro _wipe_frame base, bytes
	.if VL < 64
	.set AT, 0
	.rept \bytes / VL
	_mov		ZERO, AT(\base)
	.set AT, AT + VL
	.endr
	.endif
.endm

/* Wipe the registers, but for those that _zmm_loop_done has, and return. */
.macro _leave
	_wipe		V0, V1, V2, V3, V4, V5, V6, V7, ROUND_KEY, FIRST_KEY, TMP, TWEAK, CARRIES
	.if VL == 32
	_wipe		NEWEST2, NEWEST3
	.elseif VL == 64
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_xor		T\i, T\i
	.endr
	.endif
	.if VL < 64
	lea		-PUSHED(%rbp), %rsp
	.endif
	.if VL == 16
	pop		CARRY
	pop		HI
	pop		LO
	.endif
	.if KEYS == XTS_KEY_ENC
	pop		DST_AHEAD
	.endif
	pop		%rbp
	_return
.endm

/* xts_aesni_crypt_fn.  A sector whose tweak is ready falls straight through. */
.macro _xts insn, keys, steal_order:vararg
	.set KEYS, \keys
	.set BATCH, 8 * VL
	_enter

	_width		VL
	testb		$XTS_FROM_IV, FLAGS
	jnz		.Lfrom_iv\@
	_broadcast	(TWEAK_AT), TWEAK
.Lhave_tweak\@:
	_broadcast	KEYS(KEY), FIRST_KEY
	_tweaks		first

	/* From here on, LEN is what comes after the batch in hand. */
	test		$15, LEN
	jnz		.Lhold_back\@
.Lcount\@:
	sub		$BATCH, LEN
	jb		.Lremainder\@
	jz		.Llast_batch\@
	.if VL == 32
	cmp		$BATCH, LEN
	je		.Ltwo_batches\@
	.elseif VL == 16 && AVX
	testb		$XTS_VECTOR_TWEAKS, FLAGS
	jnz		.Lvector_tweaks\@
	.endif
	_tweaks		loop_setup
	_crypt_batches	\insn, _next_tweaks
	jb		.Lremainder\@

	/* No more tweaks are needed. */
.Llast_batch\@:
	_make_zero
	_crypt_batch	\insn, _wipe_early
	testb		$XTS_CONTINUE, FLAGS
	jnz		.Lcontinue_batch\@
.Lwipe_table\@:
	_wipe_frame	TABLE, BATCH
.Lleave\@:
	_leave

	.if VL == 32
	/* 512 bytes are too few to repay the main loop's setup. */
.Ltwo_batches\@:
	_crypt_batch	\insn, _ymm_second
	_advance
	jmp		.Llast_batch\@
	.elseif VL == 16 && AVX
	/* This goes on from TWEAK, which loop_setup would overwrite. */
.Lvector_tweaks\@:
	_crypt_batches	\insn, _xmm_vector_next
	jb		.Lremainder\@
	jmp		.Llast_batch\@
	.endif

.Lfrom_iv\@:
	_width		16
	_load_iv	TWEAK_AT
	_rounds		_lone_round, aesenc, XTS_KEY_TWEAK, TWEAK
	_op aesenclast,	XTS_KEY_TWEAK(LAST), TWEAK
	_width		VL
	_spread		TWEAK
	jmp		.Lhave_tweak\@

.Lcontinue_batch\@:
	_width		16
	.if VL == 64
	vextracti32x4	$3, T7, TWEAK
	.else
	_xor		BATCH-16(TABLE), FIRST_KEY, TWEAK
	.endif
	_carries
	_double
	_mov		TWEAK, (TWEAK_AT)
	jmp		.Lwipe_table\@

	/* Stealing needs the last whole block, so hold it back. */
.Lhold_back\@:
	sub		$16, LEN
	jmp		.Lcount\@

	/* Less than a batch is left, and its tweaks are made. */
.Lremainder\@:
	add		$BATCH, LEN
	_width		VL
	.if VL == 64
	_xor		FIRST_KEY, T0, V0
	.endif
	.if VL > 16
	_crypt_singly	\insn
	.endif
	_width		16
	_crypt_singly	\insn
	test		LEN, LEN
	jz		.Lcontinue_block\@
	_steal		\insn, \steal_order
.Lcontinue_block\@:
	testb		$XTS_CONTINUE, FLAGS
	jz		.Lwipe_all\@
	_xor		FIRST_KEY, V0
	_mov		V0, (TWEAK_AT)
.Lwipe_all\@:
	_make_zero
	_wipe_frame	%rsp, FRAME
	jmp		.Lleave\@
.endm

/* xts_aesni_tweaks_fn's arguments after KEY; the shift becomes NEIGHBOURS. */
#define IV		%rsi
#define SHIFT		%ecx
#define NEIGHBOURS	%rcx

/* Encrypt as many of TWEAK's neighbours as fill \vectors, AT bytes on. */
.macro _encrypt_neighbours vectors:vararg
	.set FROM, AT
	.irp vector, \vectors
	_xor		FROM(NEIGHBOURS), TWEAK, \vector
	.set FROM, FROM + VL
	.endr
	_rounds		_round, aesenc, XTS_KEY_TWEAK, \vectors
	_broadcast	XTS_KEY_TWEAK(LAST), ROUND_KEY
	.irp vector, \vectors
	_op aesenclast,	ROUND_KEY, \vector
	_mov		\vector, AT(DST)
	.set AT, AT + VL
	.endr
.endm

.macro _many_tweaks
	shl		$8, SHIFT
	lea		.Lneighbours(%rip), %rax
	add		%rax, NEIGHBOURS
	_find_last_key
	_width		16
	_load_iv	IV
	_width		VL
	_spread		TWEAK
	.set AT, 0
	.if VL == 64
	_encrypt_neighbours V0, V1, V2, V3
	_wipe		V0, V1, V2, V3, ROUND_KEY, TWEAK
	.else
	.rept 16 * XTS_TWEAKS / (8 * VL)
	_encrypt_neighbours V0, V1, V2, V3, V4, V5, V6, V7
	.endr
	_wipe		V0, V1, V2, V3, V4, V5, V6, V7, ROUND_KEY, TWEAK
	.endif
	_return
.endm

.macro _path name, vl, avx
	.set VL, \vl
	.set AVX, \avx
SYM_TYPED_FUNC_START(xts_aesni_encrypt_\name)
	_xts		aesenc, XTS_KEY_ENC, V0, V2
SYM_FUNC_END(xts_aesni_encrypt_\name)

SYM_TYPED_FUNC_START(xts_aesni_decrypt_\name)
	_xts		aesdec, XTS_KEY_DEC, V2, V0
SYM_FUNC_END(xts_aesni_decrypt_\name)

SYM_TYPED_FUNC_START(xts_aesni_tweaks_\name)
	_many_tweaks
SYM_FUNC_END(xts_aesni_tweaks_\name)
.endm

#define INSTANTIATE(name, vl, avx)	_path name, vl, avx;
XTS_AESNI_PATHS(INSTANTIATE)
