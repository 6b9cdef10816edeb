# SPDX-License-Identifier: GPL-2.0-only
# Builds xts_aesni_bench.ko here, for the running kernel or the one in KDIR.
KDIR ?= /lib/modules/$(shell uname -r)/build

.PHONY: modules clean

# The command looks for a module only in its own folder, and then asks modprobe.
modules:
	$(MAKE) -C ../.. modules KDIR="$(abspath $(KDIR))" FOLDER="$(CURDIR)"
	ln -sfr xts_aesni_bench.ko ../../scripts/xts_aesni/measure/

clean:
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" clean
	rm -f ../../scripts/xts_aesni/measure/xts_aesni_bench.ko
