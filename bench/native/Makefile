# SPDX-License-Identifier: GPL-2.0-only
#
# Builds $(OUT)/measure.  bench/native/run calls this, in the toolbox.

OUT := build/bench
VPATH := bench/native

.DEFAULT_GOAL := $(OUT)/measure
include rig/shim/shim.mk

CPPFLAGS += '-DRET=jmp return_thunk'
CFLAGS += -Wno-unused-parameter

OBJECTS := $(addprefix $(OUT)/,measure.o ours.o stock.o libraries.o limit.o)

# Modules are linked for fixed addresses.
$(OUT)/measure: $(OBJECTS) $(SHIPPED) $(OUT)/old.ko $(OUT)/new.ko $(OUT)/wolfcrypt.o
	$(CC) -no-pie -z noexecstack $^ -lcrypto -lgcrypt -o $@

$(OBJECTS): $(SHIM_HEADERS) contender.h $(wildcard src/*.h)

$(OUT)/%.o: %.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

# wolfCrypt as --enable-aesxts --enable-aesni --enable-intelasm builds it.
WOLF := $(OUT)/wolfssl
WOLF_FLAGS := -isystem $(WOLF) -DWOLFSSL_AES_XTS -DWOLFSSL_AES_DIRECT -DWOLFSSL_AESNI \
	-DUSE_INTEL_SPEEDUP -DWOLFSSL_X86_64_BUILD -DWOLFCRYPT_ONLY -DWC_NO_HARDEN
WOLF_SOURCES := aes.c aes_asm.S aes_xts_asm.S cpuid.c memory.c

$(OUT)/libraries.o: $(OUT)/wolfcrypt.o
$(OUT)/libraries.o: private CPPFLAGS += $(WOLF_FLAGS)

$(OUT)/wolfcrypt.o:
	mkdir -p $(WOLF)
	tar -xf $(lastword $(sort $(wildcard /usr/src/bench.src/wolfssl_*.orig.tar.gz))) -C $(WOLF) \
		--strip-components=1 --no-same-owner --wildcards '*/wolfssl/*' '*/wolfcrypt/src/*'
	$(CC) -O2 -maes -msse4 $(WOLF_FLAGS) -r $(WOLF_SOURCES:%=$(WOLF)/wolfcrypt/src/%) -o $@

# $(call stock,SERIES): the latest such kernel's driver.  $(call name,FILE): its kernel's name.
stock = $(shell ls -v /usr/lib/modules/$(1).*/kernel/arch/x86/crypto/aesni-intel.ko* | tail -n 1)
name = $(shell echo $(1) | sed -E 's|/usr/lib/modules/([0-9]+\.[0-9]+).*|linux-\1|')
OLD := $(call stock,6.1)
NEW := $(call stock,[7-9])

$(OUT)/stock.o: CPPFLAGS += '-DOLD_KERNEL="$(call name,$(OLD))"' '-DNEW_KERNEL="$(call name,$(NEW))"'
$(OUT)/stock.o: $(OUT)/old.ko $(OUT)/new.ko

# Only the assembly is called, so whatever the C code needs may stay undefined.
$(OUT)/old.ko: $(OLD)
$(OUT)/new.ko: $(NEW)
$(OUT)/%.ko:
	mkdir -p $(OUT)
	xz -dcf $^ >$@.in
	objcopy --prefix-symbols=$*_ --weaken $@.in
	objcopy --redefine-sym $*___x86_return_thunk=return_thunk $@.in $@
