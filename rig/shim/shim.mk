# SPDX-License-Identifier: GPL-2.0-only
#
# Compiles the shipped sources for user space.  Set OUT, include this from the
# checkout's top, and link $(SHIPPED).

SHIPPED := $(addprefix $(OUT)/,xts_aesni_asm.o key_schedule.o soft_aes.o soft_xts.o soft_wipe.o)
SHIM_HEADERS := $(addprefix $(OUT)/include/linux/,\
		atomic.h bitops.h cache.h cfi_types.h linkage.h log2.h mm.h nospec.h \
		prefetch.h string.h types.h)

CPPFLAGS += -I$(OUT)/include -Isrc
CFLAGS += -O2 -g -Wall -Wextra -fno-strict-aliasing
ASFLAGS += -Wa,--noexecstack

$(SHIPPED): $(SHIM_HEADERS) $(wildcard src/*.h src/*.inc)

$(SHIM_HEADERS): rig/shim/kernel.h
	install -D -m 644 $< $@

$(OUT)/%.o: %.S
	$(CC) $(CPPFLAGS) $(ASFLAGS) -c $< -o $@

$(OUT)/%.o: src/%.S
	$(CC) $(CPPFLAGS) $(ASFLAGS) -c $< -o $@

# As in the kernel, the compiler may not touch a vector register.
$(OUT)/%.o: src/%.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -mgeneral-regs-only -c $< -o $@
