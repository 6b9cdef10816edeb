# SPDX-License-Identifier: GPL-2.0-only
#
# The front door.  kbuild reads Kbuild, not this file.  `make help` lists the
# comments that start with two hashes.

# DKMS names the kernel in KERNELRELEASE.
KDIR ?= /lib/modules/$(or $(KERNELRELEASE),$(shell uname -r))/build
FOLDER = $(CURDIR)

# The tools that built that kernel, unless the user names others.
named_tools = $(LLVM)$(filter command,$(origin CC) $(origin LD))
toolchain = $(if $(named_tools),,$(shell packaging/kernel-toolchain "$(KDIR)"))

.PHONY: modules demo deb install uninstall check test test-full prove mutate lint bench clean help
.PHONY: try bench-disk host-packages plain-path

modules: plain-path ## build xts_aesni.ko for the running kernel, or for KDIR=HEADERS (the default)
	@test -f "$(KDIR)/Makefile" || { \
		echo "No kernel headers in $(KDIR)."; \
		echo "Install them (Debian: apt install linux-headers-$$(uname -r)), or give KDIR=."; \
		exit 1; } >&2
	$(MAKE) -C "$(KDIR)" M="$(FOLDER)" $(toolchain) modules

try: ## as root: is it worth installing here?  Build, load below stock, measure, unload
	@KDIR="$(KDIR)" scripts/try $(TRY_ARGS)

demo: host-packages ## try the driver in a throwaway VM; KVM=1 lets that use KVM
	@scripts/demo $(if $(filter 1,$(KVM)),--kvm)

deb: host-packages ## build the Debian packages, in build/deb
	@scripts/toolbox deb packaging/build-package $@

.PHONY: rpm arch
rpm arch: ## build the RPM or the Arch packages, in build/rpm or build/arch
	@$(if $(wildcard /etc/debian_version),scripts/toolbox rpm-arch) packaging/build-package $@

install: ## as root: install the driver through DKMS, and the xts-aesni command
	@$(MAKE) -s -C packaging $@

uninstall: ## as root: remove what `make install` installed
	@$(MAKE) -s -C packaging $@

check: host-packages ## run the tests that need no VM
	@scripts/run-tests check

test: host-packages ## run those, and the tests on real kernels in VMs
	@scripts/run-tests test

test-full: host-packages ## run those, and the long ones
	@scripts/run-tests full

prove: host-packages ## prove the assembly in the built module (docs/proof.md)
	@tests/proof/run

mutate: host-packages ## alter each instruction in turn, and see the proof notice
	@tests/proof/mutate

selftests: host-packages ## build the kselftests, to run as root on this machine
	@scripts/toolbox linux-source,samples.src make -s -C selftests
	@echo "Now run: sudo build/selftests/run_kselftest.sh"

lint: host-packages ## run the linters, and build with every warning on
	@scripts/run-tests full 'lint-*'

bench: host-packages ## time the assembly beside stock and libraries; BENCH_ARGS=--help for more
	@bench/native/run $(BENCH_ARGS)

bench-disk: host-packages ## time dm-crypt in User-Mode Linux, with no root; takes BENCH_ARGS too
	@bench/disk $(BENCH_ARGS)

clean: ## remove what was built here; the cache of packages and kernels stays
	rm -rf build
	find . -name .git -prune -o -type f \( -name '*.o' -o -name '*.ko' -o -name '*.mod' \
		-o -name '*.mod.c' -o -name '.*.cmd' -o -name '.*.d' -o -name Module.symvers \
		-o -name modules.order \) -exec rm {} +

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z -]+:.*## / { printf "  make %-10s  %s\n", $$1, $$2 }' Makefile

host-packages:
	@rig/host-packages

# kbuild pastes these paths, unquoted, into rules and commands.
demo check test test-full prove mutate selftests lint bench bench-disk: plain-path
plain-path: export FOLDER := $(FOLDER)
plain-path: export KDIR := $(KDIR)
plain-path:
	@for path in "$$FOLDER" "$$KDIR"; do \
		case $$path in *[[:space:]:\;\#\$$%=,\(\)\'\"\`\&\|\<\>\\*?]*) \
			echo "The kernel's build cannot use a path with a space or such punctuation: $$path"; \
			echo "Move the folder to a path of letters, digits, dots and hyphens."; \
			exit 1;; \
		esac; \
	done >&2
