// SPDX-License-Identifier: GPL-2.0-only
/*
 * probe FILE
 *
 * Run single instructions, and compare what they do with what their models
 * said.  FILE is 64-bit words: the lanes in a vector, a state that every trial
 * starts from, then the trials.  Each is a struct trial, the changes to that
 * state to make beforehand, and the changes that the instruction should make.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "probe.h"

#define MAX_REPORTS	10

struct trial {
	uint8_t code[16];
	uint64_t modelled_flags, inputs, outputs;
};

static void read_words(FILE *file, uint64_t *words, size_t count)
{
	if (fread(words, sizeof(*words), count, file) != count) {
		fputs("probe: the file ends early\n", stderr);
		exit(2);
	}
}

static void change(FILE *file, uint64_t *words, uint64_t count)
{
	uint64_t index;

	while (count--) {
		read_words(file, &index, 1);
		read_words(file, &words[index % PROBE_WORDS], 1);
	}
}

int main(int argc, char **argv)
{
	uint64_t lanes, start[PROBE_WORDS], expected[PROBE_WORDS];
	FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
	unsigned int ran = 0, wrong = 0;
	struct trial trial;

	if (!file) {
		fputs("usage: probe FILE\n", stderr);
		return 2;
	}
	read_words(file, &lanes, 1);
	read_words(file, start, PROBE_WORDS);
	for (; fread(&trial, sizeof(trial), 1, file) == 1; ran++) {
		memcpy(state, start, sizeof(state));
		change(file, state, trial.inputs);
		memcpy(expected, state, sizeof(state));
		change(file, expected, trial.outputs);
		memcpy(slot, trial.code, sizeof(slot));

		probe(lanes);

		state[PROBE_FLAGS] &= trial.modelled_flags;
		expected[PROBE_FLAGS] &= trial.modelled_flags;
		for (int i = 0; i < PROBE_WORDS; i++)
			if (state[i] != expected[i] && wrong++ < MAX_REPORTS)
				printf("trial %u: word %d is %#" PRIx64 ", not %#" PRIx64 "\n",
				       ran, i, state[i], expected[i]);
	}
	printf("ran %u, wrong %u\n", ran, wrong);
	return wrong != 0;
}
