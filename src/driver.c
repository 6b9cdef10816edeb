// SPDX-License-Identifier: GPL-2.0-only
/* Gives the driver's object a name other than the module's.  See Kbuild. */
#include "../xts_aesni.c"
