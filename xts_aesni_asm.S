/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * XTS-AES on flat buffers.  src/xts_aesni.h has the functions' contract.
 *
 *	path	 vector	 needs			 tweaks made in
 *	sse	 16 B	 AES-NI, SSSE3		 general registers
 *	avx	 16 B	 AES-NI, AVX		 general registers
 *	vaes256	 32 B	 VAES, AVX2		 vector registers
 *	vaes512	 64 B	 VAES, AVX-512 F and BW	 vector registers
 *
 * The AES units set the speed limit, so everything here serves to keep them
 * busy.  The main loop takes a batch of eight vectors, which covers their
 * latency on every CPU, and loads each round key once a batch.
 *
 * That leaves no registers for a batch's tweaks, so they sit in a table on the
 * stack.  While one batch goes through its rounds, the next one's tweaks are
 * made in a second table.  An entry of a table is a tweak XORed with the first
 * round key, and AES's last round takes the tweak in with its key, so a vector
 * costs two XORs beside its rounds.
 *
 * Only the length and the key size steer branches and addresses.  "make prove"
 * checks that, and the results, on the machine code.
 */
#include <linux/cfi_types.h>
#include <linux/linkage.h>

#include "src/vector.S"
#include "src/xts_aesni.h"

/* Arguments */
#define KEY		%rdi
#define SRC		%rsi
#define DST		%rdx
#define LEN		%ecx
#define LEN64		%rcx
#define IV		%r8
#define CHAIN		%r9

#define LAST		%rax	/* KEY plus the offset of the last round key */
#define TWEAKS		%r10	/* this batch's table */
#define NEXT_TWEAKS	%r11	/* the next batch's */
#define SCRATCH		%r8

/* V0 to V7 hold the batch.  V11 and up, like other registers, serve the tweaks. */
#define ROUND_KEY	V8
#define FIRST_KEY	V9
#define TMP		V10

/* x^128 = x^7 + x^2 + x + 1 */
#define POLY		0x87

#define PREFETCH_AHEAD	256

#include "src/scalar_tweaks.S"
#include "src/vector_tweaks.S"

.section .rodata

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
	\round		\n \args
	.endr
	cmpl		$16*12, XTS_KEY_LAST(KEY)
	jb		.Lrounds_done\@
	\round		10 \args
	\round		11 \args
	je		.Lrounds_done\@
	\round		12 \args
	\round		13 \args
.Lrounds_done\@:
.endm

/*
 * An IV is encrypted in %xmm12.  Callers have just stored it in halves, which a
 * single load would have to wait for.
 */
.macro _iv_begin iv
	_v movq,	\iv, %xmm12
	_op movhps,	8+\iv, %xmm12
	_op pxor,	XTS_KEY_TWEAK(KEY), %xmm12
.endm

.macro _iv_round n
	_op aesenc,	XTS_KEY_TWEAK+16*\n(KEY), %xmm12
.endm

.macro _iv_end
	_op aesenclast,	XTS_KEY_TWEAK(LAST), %xmm12
.endm

/* Make ROUND_KEY what turns a table entry into the key of the last round. */
.macro _last_key
	_broadcast	KEYS(LAST), ROUND_KEY
	_xor		FIRST_KEY, ROUND_KEY
.endm

/* Prefetches in a burst hold up the loads, so they are spread over the rounds. */
.macro _batch_round n, insn, beside
	_broadcast	KEYS+16*\n(KEY), ROUND_KEY
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_op \insn,	ROUND_KEY, V\i
	.endr
	.if \n <= 8 && (VL * (\n - 1)) % 64 == 0
	prefetcht0	PREFETCH_AHEAD+VL*(\n-1)(SRC)
	.endif
	.if \n <= 8 && (VL * \n) % 64 == 0
	prefetcht0	PREFETCH_AHEAD+VL*\n-64(DST)
	.endif
	\beside		\n
.endm

/*
 * Do the batch whose entries are in V0 to V7, and in TWEAKS.  The macro \beside
 * runs after each round.
 */
.macro _crypt_batch insn, beside
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	.if AVX
	_xor		VL*\i(SRC), V\i
	.else
	_mov		VL*\i(SRC), TMP
	_xor		TMP, V\i
	.endif
	.endr
	_rounds		_batch_round, \insn, \beside
	_last_key
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_xor		VL*\i(TWEAKS), ROUND_KEY, TMP
	_op \insn\()last, TMP, V\i
	_mov		V\i, VL*\i(DST)
	.endr
.endm

.macro _advance
	xchg		TWEAKS, NEXT_TWEAKS
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_mov		VL*\i(TWEAKS), V\i
	.endr
	add		$BATCH, SRC
	add		$BATCH, DST
.endm

/* Do a batch, and then as many as fit in LEN, which ends up negative. */
.macro _main_loop insn
	.if VL == 16
	_scalar_loop_setup
.Lbatch\@:
	_crypt_batch	\insn, _scalar_next_tweaks
	.else
	_vector_loop_setup
.Lbatch\@:
	_crypt_batch	\insn, _vector_next_tweaks
	.endif
	_advance
	sub		$BATCH, LEN
	jae		.Lbatch\@
.endm

/*
 * Do 512 bytes, and encrypt the next IV beside the last batch, which has no
 * tweaks to make.  With VAES that is too short to repay the main loop's setup.
 */
.macro _predicting_sector insn
	.if VL == 16
	sub		$2*BATCH, LEN
	_main_loop	\insn
	.elseif VL == 32
	_crypt_batch	\insn, _second_tweaks
	_advance
	.endif
	_iv_begin	XTS_CHAIN_NEXT_IV(CHAIN)
	_crypt_batch	\insn, _iv_round
	_iv_end
	_v movdqu,	%xmm12, XTS_CHAIN_TWEAK(CHAIN)
.endm

.macro _vector_round n, insn
	.if WIDTH == 16
	_op \insn,	KEYS+16*\n(KEY), V1
	.else
	_broadcast	KEYS+16*\n(KEY), ROUND_KEY
	_op \insn,	ROUND_KEY, V1
	.endif
.endm

/* Do V1 with the table entries in \entries. */
.macro _crypt_vector insn, entries
	_xor		\entries, V1
	_rounds		_vector_round, \insn
	_last_key
	_xor		\entries, ROUND_KEY
	_op \insn\()last, ROUND_KEY, V1
.endm

/*
 * Take what is left of LEN a vector at a time, V0 holding the entries at
 * TWEAKS.  Nothing ties one vector to the next, so the CPU overlaps them.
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
	add		$WIDTH, TWEAKS
	_mov		(TWEAKS), V0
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
.macro _steal insn, first, second
	_xor		FIRST_KEY, V0, V12
	_carries
	_double
	_xor		FIRST_KEY, V12, V2

	_mov		(SRC), V1
	_crypt_vector	\insn, \first

	/* Bring the partial block down from the top of the last 16 bytes. */
	lea		.Lidentity+16(%rip), SCRATCH
	sub		LEN64, SCRATCH
	_mov		(SCRATCH), V4
	_v movdqu,	(SRC,LEN64), V3
	_op pshufb,	V4, V3

	/* The result's first LEN bytes take its place. */
	_v movdqu,	-32(SCRATCH,LEN64,2), V5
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

/*
 * The frame is aligned vectors: one for the main loop's step, then the two
 * tables.  With VAES each table has a vector of folds below it.
 */
.macro _enter
	.if VL == 16
	.set STRIDE, BATCH
	.else
	.set STRIDE, VL + BATCH
	.endif
	.set FRAME, VL + 2 * STRIDE
	push		%rbp
	mov		%rsp, %rbp
	.if VL == 16
	push		LO
	push		HI
	.endif
	sub		$FRAME, %rsp
	and		$-VL, %rsp
	lea		FRAME-BATCH-STRIDE(%rsp), TWEAKS
	lea		FRAME-BATCH(%rsp), NEXT_TWEAKS
	mov		XTS_KEY_LAST(KEY), %eax
	add		KEY, LAST
.endm

/* Wipe the registers and the frame, and return. */
.macro _leave
	_width		16
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	_xor		V\i, V\i
	.endr
	_width		VL
	.set AT, 0
	.rept FRAME / VL
	_mov		V0, AT(%rsp)
	.set AT, AT + VL
	.endr
	.if VL == 16
	xor		SCRATCH, SCRATCH
	lea		-16(%rbp), %rsp
	pop		HI
	pop		LO
	.else
	vzeroupper
	mov		%rbp, %rsp
	.endif
	pop		%rbp
	RET
.endm

.macro _xts insn, keys, steal_order:vararg
	.set KEYS, \keys
	.set BATCH, 8 * VL
	_enter

	_width		16
	test		IV, IV
	jz		.Lresume\@
	_iv_begin	0(IV)
	_rounds		_iv_round
	_iv_end
	/* While that runs, fetch the PREFETCH_AHEAD bytes that no batch will. */
	.irp at, 0, 64, 128, 192
	prefetcht0	\at(SRC)
	prefetcht0	\at(DST)
	.endr
.Lhave_tweak\@:
	_width		VL
	_broadcast	KEYS(KEY), FIRST_KEY
	.if VL == 16
	_scalar_first_tweaks
	.else
	_vector_first_tweaks
	.endif

	test		CHAIN, CHAIN
	jz		.Lany_length\@
	cmpb		$0, XTS_CHAIN_PREDICT(CHAIN)
	jne		.Lsector\@

.Lany_length\@:
	/* Stealing needs the last whole block, so hold it back. */
	test		$15, LEN
	jnz		.Lhold_back\@
.Lcount\@:
	sub		$BATCH, LEN
	jb		.Lbatches_done\@
	_main_loop	\insn
.Lbatches_done\@:
	add		$BATCH, LEN
	jnz		.Lremainder\@
.Ldone\@:
	_width		16
	test		CHAIN, CHAIN
	jz		.Lleave\@
	_xor		FIRST_KEY, V0
	_mov		V0, XTS_CHAIN_TWEAK(CHAIN)
	jmp		.Lleave\@

.Lsector\@:
	_width		VL
	_predicting_sector \insn
.Lleave\@:
	_leave

.Lresume\@:
	_width		16
	_mov		XTS_CHAIN_TWEAK(CHAIN), V12
	jmp		.Lhave_tweak\@

.Lhold_back\@:
	sub		$16, LEN
	jmp		.Lcount\@

	/* Less than a batch is left, and TWEAKS has its tweaks. */
.Lremainder\@:
	.if VL > 16
	_width		VL
	_crypt_singly	\insn
	.endif
	_width		16
	_crypt_singly	\insn
	test		LEN, LEN
	jz		.Ldone\@
	_steal		\insn, \steal_order
	jmp		.Ldone\@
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
.endm

	_path		sse, 16, 0
	_path		avx, 16, 1
	_path		vaes256, 32, 1
	_path		vaes512, 64, 1
