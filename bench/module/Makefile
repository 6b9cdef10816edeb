# SPDX-License-Identifier: GPL-2.0-only
# Builds xts_aesni_bench.ko here, for the running kernel or the one in KDIR.
KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules clean
modules clean:
	$(MAKE) -C $(KDIR) M=$(CURDIR) $@
