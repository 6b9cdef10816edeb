/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef XTS_AESNI_KNOWN_ANSWERS_H
#define XTS_AESNI_KNOWN_ANSWERS_H

#include "xts_aesni.h"

/* A path's functions.  The software AES has no @tweaks, and needs no FPU. */
struct xts_aesni_code {
	xts_aesni_crypt_fn *encrypt;
	xts_aesni_crypt_fn *decrypt;
	xts_aesni_tweaks_fn *tweaks;
};

bool xts_aesni_answers_match(const struct xts_aesni_code *code, unsigned int tuning);

#endif /* XTS_AESNI_KNOWN_ANSWERS_H */
