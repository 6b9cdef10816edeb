// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keep free memory at the kernel's low watermark, where allocations lead to
 * reclaim.  Prints the process id once it is there, and carries on until killed.
 *
 * The ballast is MADV_FREE memory, dirtied again as fast as reclaim takes it.
 * So reclaim always has work, yet the OOM killer never does.
 */
#include <err.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define STEP (1 << 20)
#define PAUSE_US 100000

static void dirty(char *start)
{
	for (size_t i = 0; i < STEP; i += 4096)
		start[i] = 1;
	if (madvise(start, STEP, MADV_FREE))
		err(1, "madvise");
}

int main(void)
{
	struct sysinfo info;
	size_t size, at;
	char *ballast;

	sysinfo(&info);
	size = info.totalram / STEP * STEP;
	ballast = mmap(NULL, size, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (ballast == MAP_FAILED)
		err(1, "mmap");
	/* Fails only where there are no huge pages to avoid. */
	madvise(ballast, size, MADV_NOHUGEPAGE);

	if (fork())
		return 0;
	for (at = 0; at < info.freeram && at < size; at += STEP)
		dirty(ballast + at);
	printf("%d\n", getpid());
	fclose(stdout);
	fclose(stderr);

	for (;; at += STEP) {
		dirty(ballast + at % size);
		usleep(PAUSE_US);
	}
}
