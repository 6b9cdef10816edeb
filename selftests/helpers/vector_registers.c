// SPDX-License-Identifier: GPL-2.0-only
/*
 * vector_registers VOLUME
 *
 * Write to and read from VOLUME with a pattern in every vector register, and
 * fail if it changes.  Two processes share one CPU, so that the completions of
 * each also interrupt the other.  The compiler is kept off these registers.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kselftest.h"

#define ROUNDS 50
#define SPINS 100000
#define IO_SIZE 8192
#define STRIDE 64

#define REGS_16 "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define REGS_32 REGS_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

static uint8_t before[32][STRIDE], after[32][STRIDE];
static _Alignas(4096) uint8_t buffer[IO_SIZE];

/* Load the registers, call pread or pwrite, linger in user mode, store them. */
#define DEFINE_IO(reg, move, numbers)						\
static long io_with_##reg(long call, long fd)					\
{										\
	asm volatile(".irp n," numbers "\n"					\
		     move " \\n*%c[stride](%[before]), %%" #reg "\\n\n"		\
		     ".endr\n"							\
		     "xor %%r10d, %%r10d\n"					\
		     "syscall\n"						\
		     "mov %[spins], %%ecx\n"					\
		     "1: loop 1b\n"						\
		     ".irp n," numbers "\n"					\
		     move " %%" #reg "\\n, \\n*%c[stride](%[after])\n"		\
		     ".endr"							\
		     : "+a" (call)						\
		     : "D" (fd), "S" (buffer), "d" ((long)IO_SIZE),		\
		       [before] "r" (before), [after] "r" (after),		\
		       [stride] "i" (STRIDE), [spins] "i" (SPINS)		\
		     : "rcx", "r10", "r11", "memory");				\
	return call;								\
}

DEFINE_IO(xmm, "movdqu", REGS_16)
DEFINE_IO(ymm, "vmovdqu", REGS_16)
DEFINE_IO(zmm, "vmovdqu64", REGS_32)

static void exercise(int fd, long (*io)(long call, long fd), int count, int width)
{
	for (int round = 0; round < 2 * ROUNDS; round++) {
		for (int reg = 0; reg < count; reg++)
			for (int i = 0; i < width; i++)
				before[reg][i] = random();
		if (io(round % 2 ? SYS_pread64 : SYS_pwrite64, fd) != IO_SIZE)
			errx(KSFT_FAIL, "I/O failed");
		for (int reg = 0; reg < count; reg++)
			if (memcmp(before[reg], after[reg], width))
				errx(KSFT_FAIL, "vector register %d changed", reg);
	}
}

int main(int argc, char **argv)
{
	cpu_set_t cpu;
	int fd, status;
	pid_t child;

	if (argc != 2)
		errx(2, "usage: vector_registers VOLUME");
	fd = open(argv[1], O_RDWR | O_DIRECT);
	if (fd < 0)
		err(KSFT_FAIL, "%s", argv[1]);

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	if (sched_setaffinity(0, sizeof(cpu), &cpu))
		err(KSFT_FAIL, "sched_setaffinity");
	child = fork();
	if (child < 0)
		err(KSFT_FAIL, "fork");
	srandom(child);

	if (__builtin_cpu_supports("avx512f"))
		exercise(fd, io_with_zmm, 32, 64);
	else if (__builtin_cpu_supports("avx"))
		exercise(fd, io_with_ymm, 16, 32);
	else
		exercise(fd, io_with_xmm, 16, 16);

	if (child && (waitpid(child, &status, 0) != child || status))
		return KSFT_FAIL;
	return KSFT_PASS;
}
