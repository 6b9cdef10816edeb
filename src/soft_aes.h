/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef XTS_AESNI_SOFT_AES_H
#define XTS_AESNI_SOFT_AES_H

#include <linux/types.h>

/* Each call works on four blocks, in place. */
#define SOFT_AES_BYTES	64

/* @last is the offset of the last round key; both take the forward schedule. */
void soft_aes_encrypt(const u8 *round_keys, unsigned int last, u8 blocks[SOFT_AES_BYTES]);
void soft_aes_decrypt(const u8 *round_keys, unsigned int last, u8 blocks[SOFT_AES_BYTES]);

/* Steps that the key schedule needs. */
void soft_aes_sub_bytes(u8 blocks[SOFT_AES_BYTES]);
void soft_aes_unmix_columns(u8 blocks[SOFT_AES_BYTES]);

/* Clear the scratch registers, and the stack that the caller's callees have used. */
void soft_aes_wipe(void);

#endif /* XTS_AESNI_SOFT_AES_H */
