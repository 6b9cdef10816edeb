/* SPDX-License-Identifier: GPL-2.0-only */
/* Yardsticks: the length of a cycle, the AES units' rate, and a thunk's cost. */
#include <linux/linkage.h>

#include "vector.inc"

.text

/* %edi dependent multiplies, of three cycles each on all but Atoms. */
SYM_TYPED_FUNC_START(multiply_chain)
1:	.rept 8
	imul		%rax, %rax
	.endr
	sub		$8, %edi
	ja		1b
	ret
SYM_FUNC_END(multiply_chain)

/* %edi AES rounds, twelve in flight, and nothing else. */
.macro _rounds bytes, avx
	.set AVX, \avx
	_width		\bytes
SYM_TYPED_FUNC_START(rounds_\bytes)
	.irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
	_xor		V\i, V\i
	.endr
1:	.irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
	_op aesenc,	V12, V\i
	.endr
	sub		$12, %edi
	ja		1b
	.if AVX
	vzeroupper
	.endif
	ret
SYM_FUNC_END(rounds_\bytes)
.endm

	_rounds		16, 0
	_rounds		32, 1
	_rounds		64, 1

/*
 * %edi returns that the CPU is made to mispredict, which is how both a
 * retpoline and the return thunk against SRSO work.
 */
SYM_TYPED_FUNC_START(thunks)
1:	lea		3f(%rip), %rax
	call		2f
	int3
2:	mov		%rax, (%rsp)
	ret
3:	dec		%edi
	jnz		1b
	ret
SYM_FUNC_END(thunks)

/* Modules return through this.  Ours is built to, so both pay the same jump. */
SYM_TYPED_FUNC_START(return_thunk)
	ret
SYM_FUNC_END(return_thunk)
