/* SPDX-License-Identifier: GPL-2.0-only */
/* What probe_asm.S offers.  Offsets in its state are in words, and trials.py reads them. */
#define PROBE_GENERAL	0
#define PROBE_FLAGS	16
#define PROBE_FELL	17	/* 1 if the instruction did not jump */
#define PROBE_VECTORS	32
#define PROBE_MEMORY	288
#define PROBE_WORDS	320

#ifndef __ASSEMBLER__
#include <stdint.h>

extern uint64_t state[PROBE_WORDS];
extern uint8_t slot[16];
void probe(int lanes);
#endif
