/* SPDX-License-Identifier: GPL-2.0-only */
/* Made by scripts/gen-answers: key bytes, data bytes, the ciphertext's digest. */
{ 32,  512, 0x20ea345489ee2e55 },
{ 32, 4096, 0xccfb1c726cfb4975 },
{ 32, 1023, 0x969e6e4b3dc135d1 },
{ 48,  512, 0x6b9f7afda6ee161a },
{ 48, 4096, 0xca687dd4b957ed2f },
{ 48, 1023, 0xa51545cb6bd04eb9 },
{ 64,  512, 0x68c2127a0beeb1f2 },
{ 64, 4096, 0xa5f85dad79e7e8d8 },
{ 64, 1023, 0xeac2b31bbf6d4920 },
