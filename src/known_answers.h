/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef XTS_AESNI_KNOWN_ANSWERS_H
#define XTS_AESNI_KNOWN_ANSWERS_H

#include "xts_aesni.h"

/* Whether these give the known answers.  @fpu says if they are the assembly's. */
bool xts_aesni_answers_match(xts_aesni_crypt_fn *encrypt, xts_aesni_crypt_fn *decrypt, bool fpu);

#endif /* XTS_AESNI_KNOWN_ANSWERS_H */
