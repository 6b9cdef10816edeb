/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * FIPS 197's key expansion with AES-NI, for both halves of an XTS key at once.
 *
 * SubWord is AESENCLAST on four copies of the word, where ShiftRows changes
 * nothing.  AESKEYGENASSIST is several times slower on most CPUs, and its round
 * constant is an immediate, which rules out a loop.
 */
#include "compat.h"
#include "xts_aesni.h"

#define KEY		%rdi
#define RAW		%rsi
#define HALF		%rdx	/* bytes in one AES key */
#define LAST		%rax	/* offset of the last round key */
#define AT		%rcx	/* offset being written */

/* Each schedule's newest HALF bytes: the first 16, and any after them. */
#define DATA_A		%xmm0
#define DATA_B		%xmm1
#define TWEAK_A		%xmm2
#define TWEAK_B		%xmm3
#define DATA_WORD	%xmm4	/* what goes into the next word, four times */
#define TWEAK_WORD	%xmm5
#define TMP		%xmm6
#define ROT_LAST_WORD	%xmm7
#define RCON		%xmm8

.section .rodata
.balign 16
/* Shuffles that copy RotWord of word 3, and of word 1, to all four words. */
.Lrot_word_3:
	.fill	4, 4, 0x0c0f0e0d
.Lrot_word_1:
	.fill	4, 4, 0x04070605
.Lrcon:
	.irp rcon, 0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36
	.fill	4, 4, \rcon
	.endr

.text

/* Each word of \words becomes the XOR of itself, those below it and \word. */
.macro _next_words word, words
	movdqa		\words, TMP
	pslldq		$4, TMP
	pxor		TMP, \words
	movdqa		\words, TMP
	pslldq		$8, TMP
	pxor		TMP, \words
	pxor		\word, \words
.endm

/* The four words that open a key's length of schedule, from the \word before. */
.macro _first_part word, words, schedule
	pshufb		ROT_LAST_WORD, \word
	aesenclast	RCON, \word
	_next_words	\word, \words
	movdqu		\words, \schedule(KEY,AT)
	movdqa		\words, \word
.endm

/* The other words.  AES-192 has two, and the next step overwrites the excess. */
.macro _second_part word, words, schedule
	pshufd		$0xff, \word, \word
	cmp		$32, HALF
	jne		.Lno_sub_word\@
	pxor		TMP, TMP
	aesenclast	TMP, \word
.Lno_sub_word\@:
	_next_words	\word, \words
	movdqu		\words, \schedule+16(KEY,AT)
	movdqa		\words, \word
.endm

SYM_FUNC_START(xts_aesni_expand_key)
	shr		$1, %edx
	lea		16*6(,HALF,4), LAST
	mov		%eax, XTS_KEY_LAST(KEY)

	/* A longer key may have been here. */
	pxor		TMP, TMP
	.irp schedule, XTS_KEY_ENC, XTS_KEY_DEC, XTS_KEY_TWEAK
	.irp round, 11, 12, 13, 14
	movdqa		TMP, \schedule+16*\round(KEY)
	.endr
	.endr

	/* Each schedule begins with its key. */
	movdqu		(RAW), DATA_A
	movdqu		-16(RAW,HALF), DATA_WORD
	add		HALF, RAW
	movdqu		(RAW), TWEAK_A
	movdqu		-16(RAW,HALF), TWEAK_WORD
	movdqa		DATA_A, XTS_KEY_ENC(KEY)
	movdqu		DATA_WORD, XTS_KEY_ENC-16(KEY,HALF)
	movdqa		TWEAK_A, XTS_KEY_TWEAK(KEY)
	movdqu		TWEAK_WORD, XTS_KEY_TWEAK-16(KEY,HALF)

	movdqa		.Lrot_word_3(%rip), ROT_LAST_WORD
	cmp		$24, HALF
	jne		.Lloaded
	psrldq		$8, DATA_WORD
	psrldq		$8, TWEAK_WORD
	movdqa		.Lrot_word_1(%rip), ROT_LAST_WORD
.Lloaded:
	movdqa		DATA_WORD, DATA_B
	movdqa		TWEAK_WORD, TWEAK_B

	lea		.Lrcon(%rip), %rsi
	xor		%ecx, %ecx
.Lstep:
	add		HALF, AT
	movdqa		(%rsi), RCON
	add		$16, %rsi
	_first_part	DATA_WORD, DATA_A, XTS_KEY_ENC
	_first_part	TWEAK_WORD, TWEAK_A, XTS_KEY_TWEAK
	cmp		LAST, AT
	je		.Linvert
	cmp		$16, HALF
	je		.Lstep
	_second_part	DATA_WORD, DATA_B, XTS_KEY_ENC
	_second_part	TWEAK_WORD, TWEAK_B, XTS_KEY_TWEAK
	jmp		.Lstep

	/* Decryption takes the keys backwards, the inner ones unmixed. */
.Linvert:
	movdqa		DATA_A, XTS_KEY_DEC(KEY)
	lea		XTS_KEY_DEC+16(KEY), %rsi
	sub		$16, AT
.Lunmix:
	aesimc		XTS_KEY_ENC(KEY,AT), TMP
	movdqa		TMP, (%rsi)
	add		$16, %rsi
	sub		$16, AT
	jnz		.Lunmix
	movdqa		XTS_KEY_ENC(KEY), TMP
	movdqa		TMP, (%rsi)

	.irp reg, DATA_A, DATA_B, TWEAK_A, TWEAK_B, DATA_WORD, TWEAK_WORD, TMP
	pxor		\reg, \reg
	.endr
	RET
SYM_FUNC_END(xts_aesni_expand_key)
