# SPDX-License-Identifier: GPL-2.0-only

obj-m := xts_aesni.o

# kbuild cannot link xts_aesni.c's object into a module of the same name, so
# src/driver.c includes it.
xts_aesni-y := src/driver.o xts_aesni_asm.o src/key_schedule.o \
	       src/soft_aes.o src/soft_xts.o src/soft_wipe.o \
	       src/known_answers.o src/lookahead.o src/counter.o

# Before 5.18 the kernel was C89.
ccflags-y += $(if $(filter -std=gnu89,$(KBUILD_CFLAGS)),-std=gnu11)
