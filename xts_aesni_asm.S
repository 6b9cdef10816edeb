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
 * made in a second table.  The tables hold each tweak XORed with the first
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

/* V0 to V7 hold the batch.  V12 to V15 hold the eight newest tweaks. */
#define ROUND_KEY	V8
#define FIRST_KEY	V9
#define TMP		V10
#define FOLDS		V11

/* x^128 = x^7 + x^2 + x + 1 */
#define POLY		0x87

#define PREFETCH_AHEAD	512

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

/* Shuffles that widen the gathered top bytes, in the order they are shifted out. */
.Lwiden_64:
	.rept 4
	.short	0x800b, 0x800f, 0x800a, 0x800e, 0x8009, 0x800d, 0x8008, 0x800c
	.endr
.Lwiden_32:
	.rept 4
	.short	0x8009, 0x800b, 0x800d, 0x800f, 0x8008, 0x800a, 0x800c, 0x800e
	.endr

/* Shift counts for multiplying lane n by x^n. */
.Lshift_left:
	.quad	0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7
.Lshift_right:
	.quad	64, 64, 63, 63, 62, 62, 61, 61, 60, 60, 59, 59, 58, 58, 57, 57
.Lshift_top_64:
	.long	32, 28, 32, 32,  31, 27, 32, 32,  30, 26, 32, 32,  29, 25, 32, 32
.Lshift_top_32:
	.long	32, 30, 28, 26,  31, 29, 27, 25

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

/*
 * Fill TWEAKS from the tweak in V0.  With k the first round key, the entry
 * after t + k is tx + k = (t + k)x + (kx + k).  That last term is STEP.
 */
.macro _scalar_first_tweaks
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

	_xor		FIRST_KEY, V0
	_mov		V0, (TWEAKS)
	mov		(TWEAKS), LO
	mov		8(TWEAKS), HI
	.irp i, 1, 2, 3, 4, 5, 6, 7
	_scalar_tweak	16*\i(TWEAKS)
	.endr
.endm

/*
 * Tweaks in vector registers, for VAES.  Each is the one eight blocks before
 * it times x^8: that tweak shifted up a byte, plus a fold, which is the byte
 * shifted out times POLY.  A whole batch's folds fit one register and are made
 * together.  A carry-less multiply would make them a vector at a time, and on
 * AMD it runs on the AES units' ports.
 */

/* Multiply the byte in each word of FOLDS by POLY. */
.macro _fold
	vpaddw		FOLDS, FOLDS, TMP
	_xor		TMP, FOLDS
	vpaddw		TMP, TMP, TMP
	_xor		TMP, FOLDS
	vpsllw		$5, TMP, TMP
	_xor		TMP, FOLDS
.endm

/* Put the folds for the next eight vectors in FOLDS, a word of each lane each. */
.macro _next_folds
	.if VL == 32
	vpunpckhwd	V13, V12, FOLDS
	vpunpckhwd	V15, V14, TMP
	vpunpckhdq	TMP, FOLDS, FOLDS
	vpshufb		.Lwiden_32(%rip), FOLDS, FOLDS
	.else
	vpunpckhdq	V13, V12, FOLDS
	vpshufb		.Lwiden_64(%rip), FOLDS, FOLDS
	.endif
	_fold
.endm

/* Add the folds in word \word to the shifted \tweaks, and store them at \dst. */
.macro _finish_tweaks word, tweaks, dst
	vpshufb		.Lpick_word+64*\word(%rip), FOLDS, TMP
	_xor		TMP, \tweaks
	_xor		FIRST_KEY, \tweaks, TMP
	_mov		TMP, \dst
.endm

/* Make the \n-th vector of tweaks since _next_folds, and store it at \dst. */
.macro _vector_tweak n, dst
	.irp i, 12, 13, 14, 15
	.if \i - 12 == \n % (128 / VL)
	vpslldq		$1, V\i, V\i
	_finish_tweaks	\n, V\i, \dst
	.endif
	.endr
.endm

/* Fill TWEAKS from the tweak in %xmm0.  The first eight come straight from it. */
.macro _vector_first_tweaks
	.if VL == 32
	vinserti128	$1, %xmm0, V0, V0
	vpshufd		$0xff, V0, FOLDS
	vpsrlvd		.Lshift_top_32(%rip), FOLDS, FOLDS
	.else
	vshufi32x4	$0, V0, V0, V0
	vpshufd		$0xff, V0, FOLDS
	vpsrlvd		.Lshift_top_64(%rip), FOLDS, FOLDS
	.endif
	_fold
	vpslldq		$8, V0, V1
	.irp i, 12, 13, 14, 15
	.if (\i - 12) * VL < 128
	vpsllvq		.Lshift_left+VL*(\i-12)(%rip), V0, V\i
	vpsrlvq		.Lshift_right+VL*(\i-12)(%rip), V1, TMP
	_xor		TMP, V\i
	_finish_tweaks	2*(\i-12), V\i, VL*(\i-12)(TWEAKS)
	.endif
	.endr

	_next_folds
	.irp n, 0, 1, 2, 3, 4, 5
	.if 128 + VL * \n < BATCH
	_vector_tweak	\n, 128+VL*\n(TWEAKS)
	.endif
	.endr
.endm

/* The share of the next batch's tweaks that is made after round \round. */
.macro _next_tweaks round
	.if VL == 16
	.if \round <= 4
	_scalar_tweak	32*\round-32(NEXT_TWEAKS)
	_scalar_tweak	32*\round-16(NEXT_TWEAKS)
	.endif
	.elseif \round == 1
	_next_folds
	.else
	_vector_tweak	(\round-2), VL*(\round-2)(NEXT_TWEAKS)
	.endif
.endm

.macro _round insn, key, vectors:vararg
	_broadcast	\key, ROUND_KEY
	.irp v, \vectors
	_op \insn,	ROUND_KEY, \v
	.endr
.endm

/*
 * Every round but the first key's XOR and the last, with the schedule at \keys.
 * The macro \between, if any, runs after each round that all key sizes have.
 */
.macro _middle_rounds insn, keys, between, vectors:vararg
	.irp round, 1, 2, 3, 4, 5, 6, 7, 8, 9
	_round		\insn, \keys+16*\round(KEY), \vectors
	.ifnb \between
	\between	\round
	.endif
	.endr
	cmpl		$16*12, XTS_KEY_LAST(KEY)
	jb		.Lrounds_done\@
	_round		\insn, \keys+16*10(KEY), \vectors
	_round		\insn, \keys+16*11(KEY), \vectors
	je		.Lrounds_done\@
	_round		\insn, \keys+16*12(KEY), \vectors
	_round		\insn, \keys+16*13(KEY), \vectors
.Lrounds_done\@:
.endm

/*
 * Encrypt the IV at \offset(\base) into \dst.  Callers have just stored it in
 * halves, which a single load would have to wait for.
 */
.macro _encrypt_iv offset, base, dst
	_v movq,	\offset(\base), \dst
	_op movhps,	\offset+8(\base), \dst
	_xor		XTS_KEY_TWEAK(KEY), \dst
	_middle_rounds	aesenc, XTS_KEY_TWEAK, , \dst
	_op aesenclast,	XTS_KEY_TWEAK(LAST), \dst
.endm

/* Make ROUND_KEY what turns a table entry into the key of the last round. */
.macro _last_key
	_broadcast	KEYS(LAST), ROUND_KEY
	_xor		FIRST_KEY, ROUND_KEY
.endm

/* Encrypt or decrypt V0 with the table entries in \tweaks. */
.macro _crypt_vector insn, tweaks
	_xor		\tweaks, V0
	_middle_rounds	\insn, KEYS, , V0
	_last_key
	_xor		\tweaks, ROUND_KEY
	_op \insn\()last, ROUND_KEY, V0
.endm

.macro _crypt_batch insn
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_mov		VL*\i(SRC), V\i
	_xor		VL*\i(TWEAKS), V\i
	.if VL * \i % 64 == 0
	prefetcht0	PREFETCH_AHEAD+VL*\i(SRC)
	prefetcht0	PREFETCH_AHEAD+VL*\i(DST)
	.endif
	.endr
	_middle_rounds	\insn, KEYS, _next_tweaks, V0, V1, V2, V3, V4, V5, V6, V7
	_last_key
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7
	_xor		VL*\i(TWEAKS), ROUND_KEY, TMP
	_op \insn\()last, TMP, V\i
	_mov		V\i, VL*\i(DST)
	.endr
.endm

/*
 * Take what is left of LEN a vector at a time.  Nothing ties one to the next,
 * so the CPU overlaps them.
 */
.macro _crypt_singly insn
	cmp		$WIDTH, LEN
	jb		.Lsingly_done\@
.Lsingly\@:
	_mov		(SRC), V0
	_mov		(TWEAKS), V1
	_crypt_vector	\insn, V1
	_mov		V0, (DST)
	add		$WIDTH, SRC
	add		$WIDTH, DST
	add		$WIDTH, TWEAKS
	sub		$WIDTH, LEN
	cmp		$WIDTH, LEN
	jae		.Lsingly\@
.Lsingly_done\@:
.endm

/*
 * Ciphertext stealing, of the whole block at SRC and the LEN bytes after it.
 * Decryption takes the two tweaks in the other order.
 */
.macro _steal insn, first_tweak, second_tweak
	/* V1 is the whole block's table entry, and V2 the one after it. */
	_mov		(TWEAKS), V1
	_xor		FIRST_KEY, V1, V2
	_v pshufd,	$0x13, V2, TMP
	_op psrad,	$31, TMP
	_op pand,	.Lcarries(%rip), TMP
	_op paddq,	V2, V2
	_xor		TMP, V2
	_xor		FIRST_KEY, V2

	_mov		(SRC), V0
	_crypt_vector	\insn, \first_tweak

	/* Bring the partial block down from the top of the last 16 bytes. */
	lea		.Lidentity+16(%rip), SCRATCH
	sub		LEN64, SCRATCH
	_mov		(SCRATCH), V4
	_v movdqu,	(SRC,LEN64), V3
	_op pshufb,	V4, V3

	/* The result's first LEN bytes take its place. */
	_v movdqu,	-32(SCRATCH,LEN64,2), V5
	_mov		V0, V6
	_op pshufb,	V5, V6
	_v movdqu,	V6, (DST,LEN64)

	/* The result's other bytes fill it up to a block. */
	_xor		TMP, TMP
	_op pcmpgtb,	V4, TMP
	_op pand,	TMP, V0
	_xor		V3, V0
	_crypt_vector	\insn, \second_tweak
	_mov		V0, (DST)
.endm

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
	mov		LEN, LEN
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

.macro _xts insn, keys, steal_tweaks:vararg
	.set KEYS, \keys
	.set BATCH, 8 * VL
	_enter

	_width		16
	test		IV, IV
	jz		.Lresume\@
	_encrypt_iv	0, IV, V0
.Lhave_tweak\@:
	test		CHAIN, CHAIN
	jz		.Lstart\@
	cmpb		$0, XTS_CHAIN_PREDICT(CHAIN)
	je		.Lstart\@
	/* Nothing waits for this, so it costs only its turns at the AES units. */
	_encrypt_iv	XTS_CHAIN_NEXT_IV, CHAIN, V1
	_mov		V1, XTS_CHAIN_TWEAK(CHAIN)
	xor		CHAIN, CHAIN

.Lstart\@:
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
	jb		.Lremainder\@
.Lbatch\@:
	_crypt_batch	\insn
	xchg		TWEAKS, NEXT_TWEAKS
	add		$BATCH, SRC
	add		$BATCH, DST
	sub		$BATCH, LEN
	jae		.Lbatch\@
	cmp		$-BATCH, LEN
	jne		.Lremainder\@

.Ldone\@:
	_width		16
	test		CHAIN, CHAIN
	jz		.Lleave\@
	_xor		(TWEAKS), FIRST_KEY
	_mov		FIRST_KEY, XTS_CHAIN_TWEAK(CHAIN)
.Lleave\@:
	_leave

.Lresume\@:
	_width		16
	_mov		XTS_CHAIN_TWEAK(CHAIN), V0
	jmp		.Lhave_tweak\@

.Lhold_back\@:
	sub		$16, LEN
	jmp		.Lcount\@

	/* Less than a batch is left, and TWEAKS has its tweaks. */
.Lremainder\@:
	add		$BATCH, LEN
	.if VL > 16
	_width		VL
	_crypt_singly	\insn
	.endif
	_width		16
	_crypt_singly	\insn
	test		LEN, LEN
	jz		.Ldone\@
	_steal		\insn, \steal_tweaks
	jmp		.Ldone\@
.endm

.macro _path name, vl, avx
	.set VL, \vl
	.set AVX, \avx
SYM_TYPED_FUNC_START(xts_aesni_encrypt_\name)
	_xts		aesenc, XTS_KEY_ENC, V1, V2
SYM_FUNC_END(xts_aesni_encrypt_\name)

SYM_TYPED_FUNC_START(xts_aesni_decrypt_\name)
	_xts		aesdec, XTS_KEY_DEC, V2, V1
SYM_FUNC_END(xts_aesni_decrypt_\name)
.endm

	_path		sse, 16, 0
	_path		avx, 16, 1
	_path		vaes256, 32, 1
	_path		vaes512, 64, 1
