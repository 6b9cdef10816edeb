// SPDX-License-Identifier: GPL-2.0-only
/*
 * key_search KEY-FILE
 *
 * Print which round keys of a test's 512-bit XTS key are in the guest's RAM.
 *
 * The first two of each half are the key itself, which KEY-FILE holds, so they
 * are left out.  Lest the search find itself, it keeps the others inverted,
 * never has one in a vector register, and wipes what it has read.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ROUNDS 14
#define KEY_WORDS 8
#define SCHEDULE_WORDS (4 * (ROUNDS + 1))
#define CHUNK_WORDS (1 << 16)

enum kind { ENCRYPTION, DECRYPTION, TWEAK, KINDS };

static const char * const kind_names[KINDS] = { "encryption", "decryption", "tweak" };
static uint32_t inverted[KINDS][SCHEDULE_WORDS];
static bool found[KINDS][ROUNDS + 1];
/* By the low half of a word: might a round key start here? */
static bool candidate[1 << 16];

static uint8_t multiply(uint8_t a, uint8_t b)
{
	uint8_t product = 0;

	for (; b; b >>= 1, a = a << 1 ^ (a >> 7) * 0x1b)
		product ^= (b & 1) * a;
	return product;
}

static uint8_t sbox(uint8_t x)
{
	unsigned int inverse = 1, spread;

	for (int i = 0; i < 254; i++)
		inverse = multiply(inverse, x);
	spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
	return spread ^ spread >> 8 ^ 0x63;
}

static uint32_t rotate(uint32_t word)
{
	return word >> 8 | word << 24;
}

static uint32_t sub_word(uint32_t word)
{
	uint32_t result = 0;

	for (int i = 0; i < 4; i++, word = rotate(word))
		result = rotate(result | sbox(word));
	return result;
}

static uint32_t inv_mix_column(uint32_t word)
{
	uint32_t result = 0;

	for (int i = 0; i < 4; i++, word = rotate(word))
		result = rotate(result | (multiply(word, 14) ^ multiply(word >> 8, 11) ^
					  multiply(word >> 16, 13) ^ multiply(word >> 24, 9)));
	return result;
}

static void expand(uint32_t *schedule, const uint32_t *key)
{
	for (int i = 0; i < KEY_WORDS; i++)
		schedule[i] = ~key[i];
	for (int i = KEY_WORDS; i < SCHEDULE_WORDS; i++) {
		uint32_t word = ~schedule[i - 1];

		if (i % KEY_WORDS == 0)
			word = sub_word(rotate(word)) ^ 1 << (i / KEY_WORDS - 1);
		else if (i % 4 == 0)
			word = sub_word(word);
		schedule[i] = schedule[i - KEY_WORDS] ^ word;
	}
}

static void prepare(const char *path)
{
	uint32_t key[2 * KEY_WORDS];

	if (read(open(path, O_RDONLY), key, sizeof(key)) != sizeof(key))
		errx(1, "%s holds no 512-bit key", path);
	expand(inverted[ENCRYPTION], key);
	expand(inverted[TWEAK], key + KEY_WORDS);
	for (int i = 0; i < SCHEDULE_WORDS; i++)
		inverted[DECRYPTION][i] = ~inv_mix_column(~inverted[ENCRYPTION][i]);

	for (int kind = 0; kind < KINDS; kind++)
		for (int round = 2; round <= ROUNDS; round++)
			candidate[(uint16_t)~inverted[kind][4 * round]] = true;
}

static void match(const uint32_t *words)
{
	for (int kind = 0; kind < KINDS; kind++) {
		for (int round = 2; round <= ROUNDS; round++) {
			int i = 0;

			while (i < 4 && words[i] == ~inverted[kind][4 * round + i])
				i++;
			found[kind][round] |= i == 4;
		}
	}
}

static void search(int core, off_t offset, size_t size)
{
	/* The three extra words let a round key straddle two chunks. */
	static uint32_t chunk[CHUNK_WORDS + 3];

	for (size_t done = 0; done < size; done += 4 * CHUNK_WORDS) {
		ssize_t len = size - done < sizeof(chunk) ? size - done : sizeof(chunk);

		if (pread(core, chunk, len, offset + done) != len)
			err(1, "/proc/kcore");
		for (ssize_t i = 0; i < len / 4 - 3; i++)
			if (chunk[i] && candidate[(uint16_t)chunk[i]])
				match(&chunk[i]);
	}
	explicit_bzero(chunk, sizeof(chunk));
}

int main(int argc, char **argv)
{
	Elf64_Phdr segment;
	Elf64_Ehdr header;
	int core;

	if (argc != 2)
		errx(2, "usage: key_search KEY-FILE");
	prepare(argv[1]);

	core = open("/proc/kcore", O_RDONLY);
	if (read(core, &header, sizeof(header)) != sizeof(header))
		err(1, "/proc/kcore");
	for (int i = 0; i < header.e_phnum; i++) {
		off_t offset = header.e_phoff + i * sizeof(segment);

		if (pread(core, &segment, sizeof(segment), offset) != sizeof(segment))
			err(1, "/proc/kcore");
		/* Segments with no physical address only map the same RAM again. */
		if (segment.p_type == PT_LOAD && segment.p_paddr != UINT64_MAX)
			search(core, segment.p_offset, segment.p_filesz);
	}

	for (int kind = 0; kind < KINDS; kind++)
		for (int round = 2; round <= ROUNDS; round++)
			if (found[kind][round])
				printf("%s:%d ", kind_names[kind], round);
	return 0;
}
