// SPDX-License-Identifier: GPL-2.0-only
/*
 * AES in general registers, for callers that cannot use the FPU.  The kernel's
 * own looks its S-box up in a table, which leaks the key through the cache.
 * This one is bitsliced: no branch or address depends on the key or the data.
 *
 * Nothing here wipes its variables: callers follow up with soft_aes_wipe().
 *
 * Four blocks are held in eight words.  Word n has bit n of all 64 bytes, the
 * byte of a given block, row and column at bit
 *
 *	32 * (column % 2) + 8 * row + 4 * (column / 2) + block.
 */
#include <linux/string.h>
#include <linux/types.h>

#include "soft_aes.h"

/* Unrolling turns the constant matrices and indices below into plain XORs. */
#define unrolled_for	_Pragma("GCC unroll 8") for

/*
 * The S-box inverts in GF(256), which is cheapest with that field seen as
 * GF(16)[y] / (y^2 + y + w^3) over GF(16) = GF(2)[w] / (w^4 + w + 1).  In AES's
 * own notation w is 0x5c and y is 0xa2.  These matrices, a column to a byte,
 * change basis; the last two also do and undo the S-box's linear map.
 */
static const u8 to_tower[8]		= { 0x01, 0x20, 0x46, 0x4c, 0x3c, 0xd5, 0x34, 0xe5 };
static const u8 from_tower[8]		= { 0x01, 0x5c, 0xe0, 0x50, 0xa2, 0x02, 0xb8, 0xdb };
static const u8 from_tower_affine[8]	= { 0x1f, 0xb2, 0xab, 0x36, 0x52, 0x3e, 0x65, 0x60 };
static const u8 unaffine_to_tower[8]	= { 0x58, 0x9f, 0x98, 0x28, 0x76, 0x79, 0xf9, 0x92 };

#define SBOX_CONSTANT	0x63

/* Linear maps of GF(16). */
static const u8 square[4]		= { 0x1, 0x4, 0x3, 0xc };
static const u8 square_times_w3[4]	= { 0x8, 0x6, 0xb, 0xa };

/* Linear maps of GF(256). */
static const u8 times_2[8]		= { 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b };
static const u8 times_4[8]		= { 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36 };

static __always_inline void linear_map(u64 *out, const u64 *in, const u8 *columns, int bits)
{
	unrolled_for(int i = 0; i < bits; i++) {
		out[i] = 0;
		unrolled_for(int j = 0; j < bits; j++)
			if (columns[j] >> i & 1)
				out[i] ^= in[j];
	}
}

static __always_inline void gf16_multiply(u64 out[4], const u64 a[4], const u64 b[4])
{
	u64 product[7] = {};

	unrolled_for(int i = 0; i < 4; i++)
		unrolled_for(int j = 0; j < 4; j++)
			product[i + j] ^= a[i] & b[j];
	out[0] = product[0] ^ product[4];
	out[1] = product[1] ^ product[4] ^ product[5];
	out[2] = product[2] ^ product[5] ^ product[6];
	out[3] = product[3] ^ product[6];
}

/* 1 / (hy + l) = (hy + h + l) / n, where n = h^2 w^3 + (h + l)l and 1 / n = n^14. */
static void tower_invert(u64 x[8])
{
	u64 *l = x, *h = x + 4;
	u64 sum[4], n[4], n2[4], n4[4], n8[4], t[4];

	unrolled_for(int i = 0; i < 4; i++)
		sum[i] = h[i] ^ l[i];
	gf16_multiply(n, sum, l);
	linear_map(t, h, square_times_w3, 4);
	unrolled_for(int i = 0; i < 4; i++)
		n[i] ^= t[i];

	linear_map(n2, n, square, 4);
	linear_map(n4, n2, square, 4);
	linear_map(n8, n4, square, 4);
	gf16_multiply(t, n2, n4);
	gf16_multiply(t, t, n8);

	gf16_multiply(h, h, t);
	gf16_multiply(l, sum, t);
}

static __always_inline void add_sbox_constant(u64 s[8])
{
	unrolled_for(int i = 0; i < 8; i++)
		if (SBOX_CONSTANT >> i & 1)
			s[i] = ~s[i];
}

static void sub_bytes(u64 s[8])
{
	u64 t[8];

	linear_map(t, s, to_tower, 8);
	tower_invert(t);
	linear_map(s, t, from_tower_affine, 8);
	add_sbox_constant(s);
}

static void unsub_bytes(u64 s[8])
{
	u64 t[8];

	add_sbox_constant(s);
	linear_map(t, s, unaffine_to_tower, 8);
	tower_invert(t);
	linear_map(s, t, from_tower, 8);
}

/* Exchange the bits of @x under @mask with those @distance above them. */
static __always_inline u64 swap_bits(u64 x, u64 mask, int distance)
{
	u64 change = (x ^ x >> distance) & mask;

	return x ^ change ^ change << distance;
}

/* ShiftRows is these two: columns trade places two apart, then with neighbours. */
static __always_inline u64 swap_far_columns(u64 x)
{
	return swap_bits(x, 0x0f0f0000000f0f00, 4);
}

static __always_inline u64 swap_near_columns(u64 x)
{
	return swap_bits(x, 0x00000000ff00ff00, 32);
}

/* Give each row what the one @n below it holds. */
static __always_inline u64 rotate_rows(u64 x, int n)
{
	u64 stay = (0xffffffffULL >> 8 * n) * 0x100000001;

	return (x >> 8 * n & stay) | (x << (32 - 8 * n) & ~stay);
}

/* With rows a, b, c and d, the new a is 2(a + b) + b + (c + d). */
static void mix_columns(u64 s[8])
{
	u64 pair[8], doubled[8];

	unrolled_for(int i = 0; i < 8; i++) {
		u64 below = rotate_rows(s[i], 1);

		pair[i] = s[i] ^ below;
		s[i] = below ^ rotate_rows(pair[i], 2);
	}
	linear_map(doubled, pair, times_2, 8);
	unrolled_for(int i = 0; i < 8; i++)
		s[i] ^= doubled[i];
}

/* The inverse is MixColumns after a += 4(a + c). */
static void unmix_columns(u64 s[8])
{
	u64 pair[8], quadrupled[8];

	unrolled_for(int i = 0; i < 8; i++)
		pair[i] = s[i] ^ rotate_rows(s[i], 2);
	linear_map(quadrupled, pair, times_4, 8);
	unrolled_for(int i = 0; i < 8; i++)
		s[i] ^= quadrupled[i];
	mix_columns(s);
}

/* Exchange each bit's word number with its place in its byte. */
static void transpose(u64 s[8])
{
	static const u64 masks[] = { 0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f };

	unrolled_for(int stage = 0; stage < 3; stage++) {
		int distance = 1 << stage;

		unrolled_for(int i = 0; i < 8; i++) {
			if (!(i & distance)) {
				u64 change = (s[i] >> distance ^ s[i + distance]) & masks[stage];

				s[i] ^= change << distance;
				s[i + distance] ^= change;
			}
		}
	}
}

/* Read four blocks that lie @stride bytes apart. */
static __always_inline void slice(u64 s[8], const u8 *blocks, int stride)
{
	unrolled_for(int i = 0; i < 8; i++)
		memcpy(&s[i], blocks + i % 4 * stride + i / 4 * 8, 8);
	transpose(s);
}

static void unslice(u8 *blocks, u64 s[8])
{
	transpose(s);
	unrolled_for(int i = 0; i < 8; i++)
		memcpy(blocks + i % 4 * 16 + i / 4 * 8, &s[i], 8);
}

/* Slicing the key anew each time spares every transform a second schedule. */
static void add_round_key(u64 s[8], const u8 *round_key)
{
	u64 k[8];

	slice(k, round_key, 0);
	unrolled_for(int i = 0; i < 8; i++)
		s[i] ^= k[i];
}

void soft_aes_encrypt(const u8 *round_keys, unsigned int last, u8 blocks[SOFT_AES_BYTES])
{
	u64 s[8];

	slice(s, blocks, 16);
	add_round_key(s, round_keys);
	for (unsigned int at = 16; at <= last; at += 16) {
		sub_bytes(s);
		unrolled_for(int i = 0; i < 8; i++)
			s[i] = swap_near_columns(swap_far_columns(s[i]));
		if (at != last)
			mix_columns(s);
		add_round_key(s, round_keys + at);
	}
	unslice(blocks, s);
}

void soft_aes_decrypt(const u8 *round_keys, unsigned int last, u8 blocks[SOFT_AES_BYTES])
{
	u64 s[8];

	slice(s, blocks, 16);
	for (unsigned int at = last; at; at -= 16) {
		add_round_key(s, round_keys + at);
		if (at != last)
			unmix_columns(s);
		unrolled_for(int i = 0; i < 8; i++)
			s[i] = swap_far_columns(swap_near_columns(s[i]));
		unsub_bytes(s);
	}
	add_round_key(s, round_keys);
	unslice(blocks, s);
}

void soft_aes_sub_bytes(u8 blocks[SOFT_AES_BYTES])
{
	u64 s[8];

	slice(s, blocks, 16);
	sub_bytes(s);
	unslice(blocks, s);
}

void soft_aes_unmix_columns(u8 blocks[SOFT_AES_BYTES])
{
	u64 s[8];

	slice(s, blocks, 16);
	unmix_columns(s);
	unslice(blocks, s);
}
