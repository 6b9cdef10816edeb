# SPDX-License-Identifier: GPL-2.0-only
#
# Builds a kselftest tree, ../build/selftests, that needs no kernel source to
# run.  KSRC is the kernel source that kselftest itself is taken from.

KSRC ?= $(shell ../rig/kernel-source)
KSFT := $(KSRC)/tools/testing/selftests

COLLECTION := xts_aesni
TREE := $(abspath ../build/selftests)
OUTPUT := $(TREE)/$(COLLECTION)
building_out_of_srctree := 1

# A script with no #! line is a library.
TEST_PROGS := $(shell grep -l '^.!/bin/' *.sh)
TEST_FILES := $(filter-out $(TEST_PROGS),$(wildcard *.sh))
TEST_FILES += $(wildcard /usr/share/samples/volumes/foreign-volumes.tar.xz)
TEST_GEN_FILES := $(basename $(notdir $(shell grep -l '^int main' helpers/*.c)))

# Static, so that programs built in the toolbox run on any host.
CFLAGS += -O2 -Wall -Wextra -I$(KSFT)
LDFLAGS += -static
VPATH := helpers

include $(KSFT)/lib.mk

all: $(TREE)/kselftest-list.txt

$(TREE)/kselftest-list.txt: $(TEST_PROGS) $(TEST_FILES) settings Makefile | $(OUTPUT)
	$(Q)cp -r $(KSFT)/kselftest $(KSFT)/run_kselftest.sh $(TREE)
	$(Q)cp $(filter-out Makefile,$^) $(OUTPUT)
	$(Q)printf '$(COLLECTION):%s\n' $(TEST_PROGS) >$@

$(OUTPUT):
	$(Q)mkdir -p $@

LOCAL_HDRS += $(wildcard helpers/*.h)
$(TEST_GEN_FILES): $(LOCAL_HDRS) | $(OUTPUT)
$(addprefix $(OUTPUT)/,through af_alg reload fail_nth): helpers/drivers.c
$(addprefix $(OUTPUT)/,af_alg reload fail_nth): helpers/transform.c
$(OUTPUT)/key_search $(OUTPUT)/vector_registers: CFLAGS += -mgeneral-regs-only

EXTRA_CLEAN := $(TREE)
