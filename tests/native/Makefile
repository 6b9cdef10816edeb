# SPDX-License-Identifier: GPL-2.0-only
#
# What the native tests load and run.  conftest.py calls this from the checkout's top.

OUT := build/native
CFLAGS := -fPIC

.PHONY: all
all: $(OUT)/shipped.so $(OUT)/secrets

include rig/shim/shim.mk

# Lazy binding would save vector registers on the stack that the tests search.
$(OUT)/shipped.so: tests/native/slot.c tests/native/capture.S $(SHIPPED)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(ASFLAGS) -shared -Wl,-z,now $^ -o $@

$(OUT)/secrets: tests/native/secrets.c $(SHIPPED)
	$(CC) $(CPPFLAGS) $(CFLAGS) $^ -o $@
