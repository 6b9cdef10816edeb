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

#include "src/vector.h"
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

/* Tweaks in general registers */
#define SCRATCH		%r8
#define LO		%rbx	/* the newest table entry */
#define HI		%r12
#define STEP_LO		%r13	/* see _scalar_first_tweaks */
#define STEP_LO_CARRY	%r14
#define STEP_HI		%r15

/* V0 to V7 hold the batch.  With VAES, V12 and up hold the eight newest tweaks. */
#define ROUND_KEY	V8
#define FIRST_KEY	V9
#define TMP		V10
#define FOLDS		V11

/* x^128 = x^7 + x^2 + x + 1 */
#define POLY		0x87

#define PREFETCH_AHEAD	256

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
 * Shuffles from the tweaks' top dwords, as _next_folds gathers them, to a word
 * for each byte that a batch shifts out.  Tables are named for the vector size.
 */
.Lwiden_64:
	.rept 4
	.short	0x800b, 0x800f, 0x800a, 0x800e, 0x8009, 0x800d, 0x8008, 0x800c
	.endr
.Lwiden_32:
	.rept 2
	.short	0x8003, 0x8007, 0x800b, 0x800f, 0x8002, 0x8006, 0x800a, 0x800e
	.endr

/* Shift counts for multiplying lane j by x^j. */
.Lshift_left:
	.quad	0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7
.Lshift_right:
	.quad	64, 64, 63, 63, 62, 62, 61, 61, 60, 60, 59, 59, 58, 58, 57, 57

/* What _next_folds would gather before the first batch: the top dword >> (8 - j). */
.Lshift_top_64:
	.long	0, 0, 8, 4,  0, 0, 7, 3,  0, 0, 6, 2,  0, 0, 5, 1
.Lshift_top_32:
	.long	8, 6, 4, 2,  7, 5, 3, 1

.Lcarries:
	.quad	POLY, 1

/* A window on this shifts a block by whole bytes. */
	.fill	16, 1, 0x80
.Lidentity:
	.byte	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	.fill	16, 1, 0x80

.text

/*
 * Tweaks in general registers, for 16-byte vectors.  The integer units are
 * otherwise idle, whereas vector code would take turns with the AES rounds.
 */

/* Double HI:LO, keeping the first round key folded in, and store it at \dst. */
.macro _scalar_tweak dst
	mov		STEP_LO, SCRATCH
	add		LO, LO
	adc		HI, HI
	cmovc		STEP_LO_CARRY, SCRATCH
	xor		SCRATCH, LO
	xor		STEP_HI, HI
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
 *
 * With k the first round key, the entry after t + k is tx + k, which is
 * (t + k)x + (kx + k).  That last term is STEP.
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
	mov		16*7(TWEAKS), LO
	mov		16*7+8(TWEAKS), HI

	mov		KEYS(KEY), STEP_LO
	mov		KEYS+8(KEY), STEP_HI
	add		STEP_LO, STEP_LO
	adc		STEP_HI, STEP_HI
	sbb		SCRATCH, SCRATCH
	and		$POLY, SCRATCH
	xor		SCRATCH, STEP_LO
	xor		KEYS(KEY), STEP_LO
	xor		KEYS+8(KEY), STEP_HI
	mov		STEP_LO, STEP_LO_CARRY
	xor		$POLY, STEP_LO_CARRY
.endm

/*
 * Tweaks in vector registers, for VAES.  Each is the one eight blocks before
 * it times x^8: that tweak shifted up a byte, plus a fold, which is the byte
 * shifted out times POLY.  A whole batch's folds fit one register and are made
 * together.  A carry-less multiply for each vector is a tenth slower on Zen 3,
 * where it competes with the AES rounds.  General registers are as fast there
 * for AES-256, but a fifth slower for AES-128.
 */

/* Turn the tweaks' top bytes in FOLDS into folds, word n for vector n. */
.macro _fold
	.if VL == 32
	vpshufb		.Lwiden_32(%rip), FOLDS, FOLDS
	.else
	vpshufb		.Lwiden_64(%rip), FOLDS, FOLDS
	.endif
	vpaddw		FOLDS, FOLDS, TMP
	_xor		TMP, FOLDS
	vpaddw		TMP, TMP, TMP
	_xor		TMP, FOLDS
	vpsllw		$5, TMP, TMP
	_xor		TMP, FOLDS
.endm

.macro _next_folds
	vpunpckhdq	V13, V12, FOLDS
	.if VL == 32
	vpunpckhdq	V15, V14, TMP
	vpunpckhqdq	TMP, FOLDS, FOLDS
	.endif
	_fold
.endm

/*
 * Make vector \n of a batch's tweaks, and put its entries in \entry and \table.
 * In the \first batch, eight tweaks have none before them: tweak j is then the
 * one in V6 shifted up j bits, V7 supplying the bits that cross its middle.
 */
.macro _vector_tweak n, entry, table, first=0
	.irp i, 12, 13, 14, 15
	.if \i - 12 == \n % (128 / VL)
	.if \first && VL * \n < 128
	vpsllvq		.Lshift_left+VL*\n(%rip), V6, V\i
	vpsrlvq		.Lshift_right+VL*\n(%rip), V7, TMP
	_xor		TMP, V\i
	.else
	vpslldq		$1, V\i, V\i
	.endif
	vpshufb		.Lpick_word+64*\n(%rip), FOLDS, TMP
	_xor		TMP, V\i
	_xor		FIRST_KEY, V\i, \entry
	_mov		\entry, VL*\n(\table)
	.endif
	.endr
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
	_fold
	vpslldq		$8, V6, V7
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7
	_vector_tweak	\n, V\n, TWEAKS, first=1
	.endr
.endm

/* The share of the next batch's tweaks that is made after round \round. */
.macro _next_tweaks round
	.if VL == 16 && \round <= 4
	_scalar_tweak	32*\round-32(NEXT_TWEAKS)
	_scalar_tweak	32*\round-16(NEXT_TWEAKS)
	.elseif VL > 16 && \round == 1
	_next_folds
	.elseif VL > 16 && \round <= 9
	_vector_tweak	(\round-2), TMP, NEXT_TWEAKS
	.endif
.endm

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

/* Set up the frame: two tables, aligned. */
.macro _enter
	push		%rbp
	mov		%rsp, %rbp
	.if VL == 16
	.irp reg, LO, HI, STEP_LO, STEP_LO_CARRY, STEP_HI
	push		\reg
	.endr
	.endif
	sub		$2*BATCH, %rsp
	and		$-VL, %rsp
	mov		%rsp, TWEAKS
	lea		BATCH(%rsp), NEXT_TWEAKS
	mov		XTS_KEY_LAST(KEY), %eax
	add		KEY, LAST
	mov		LEN, LEN	/* the ABI leaves the upper half dirty */
.endm

/* Wipe the registers and both tables, and return. */
.macro _leave
	_width		16
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	_xor		V\i, V\i
	.endr
	_width		VL
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	_mov		V0, VL*\i(%rsp)
	.endr
	.if VL == 16
	xor		SCRATCH, SCRATCH
	lea		-40(%rbp), %rsp
	.irp reg, STEP_HI, STEP_LO_CARRY, STEP_LO, HI, LO
	pop		\reg
	.endr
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
.Lhave_tweak\@:
	_width		VL
	_broadcast	KEYS(KEY), FIRST_KEY
	.if VL == 16
	_scalar_first_tweaks
	.else
	_vector_first_tweaks
	.endif

	/* Stealing needs the last whole block, so hold it back. */
	test		$15, LEN
	jnz		.Lhold_back\@
.Lcount\@:
	sub		$BATCH, LEN
	jbe		.Lend_in_sight\@
.Lbatch\@:
	_crypt_batch	\insn, _next_tweaks
	xchg		TWEAKS, NEXT_TWEAKS
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_mov		VL*\i(TWEAKS), V\i
	.endr
	add		$BATCH, SRC
	add		$BATCH, DST
	sub		$BATCH, LEN
	ja		.Lbatch\@
.Lend_in_sight\@:
	jb		.Lremainder\@
	test		CHAIN, CHAIN
	jz		.Lbatch\@
	cmpb		$0, XTS_CHAIN_PREDICT(CHAIN)
	je		.Lbatch\@

	/* No batch follows this one, so it carries the next IV along instead. */
	_iv_begin	XTS_CHAIN_NEXT_IV(CHAIN)
	_crypt_batch	\insn, _iv_round
	_iv_end
	_v movdqu,	%xmm12, XTS_CHAIN_TWEAK(CHAIN)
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
	add		$BATCH, LEN
	jz		.Ldone\@
	.if VL > 16
	_width		VL
	_crypt_singly	\insn
	.endif
	_width		16
	_crypt_singly	\insn
	test		LEN, LEN
	jz		.Ldone\@
	_steal		\insn, \steal_order
.Ldone\@:
	test		CHAIN, CHAIN
	jz		.Lleave\@
	_xor		FIRST_KEY, V0
	_mov		V0, XTS_CHAIN_TWEAK(CHAIN)
	jmp		.Lleave\@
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
