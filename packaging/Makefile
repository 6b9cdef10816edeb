# SPDX-License-Identifier: GPL-2.0-only
#
# The one install recipe.  debian/rules runs files-dkms and files-tools, one for
# each package; `install` runs both and then does what their scripts do.  With
# DESTDIR, it only copies.  There is no PREFIX, as DKMS and the initramfs tools
# look in fixed places.

version := $(shell sed -n 's/^.define[[:space:]]*XTS_AESNI_VERSION[[:space:]]*"\(.*\)"/\1/p' ../xts_aesni.c)
ifeq ($(version),)
$(error xts_aesni.c does not define XTS_AESNI_VERSION)
endif

ifneq ($(word 2,$(DESTDIR)),)
$(error make cannot install to a DESTDIR whose name has a space)
endif

SHELL := bash
export PATH := $(PATH):/usr/sbin:/sbin

# Debian's zsh looks in a folder of its own.
ZSH_FUNCTIONS ?= $(if $(wildcard /etc/debian_version),vendor-completions,site-functions)

lib := $(DESTDIR)/usr/lib/xts-aesni
share := $(DESTDIR)/usr/share/xts-aesni
driver := $(DESTDIR)/usr/src/xts-aesni-$(version)
bench := $(DESTDIR)/usr/src/xts-aesni-bench-$(version)
man := $(DESTDIR)/usr/share/man/man8/xts-aesni.8
bash_completion := $(DESTDIR)/usr/share/bash-completion/completions/xts-aesni
zsh_completion := $(DESTDIR)/usr/share/zsh/$(ZSH_FUNCTIONS)/_xts-aesni
launcher := $(DESTDIR)/usr/bin/xts-aesni
modprobe := $(DESTDIR)/usr/lib/modprobe.d/xts-aesni.conf
initramfs_hook := $(DESTDIR)/usr/share/initramfs-tools/hooks/xts-aesni
dracut := $(DESTDIR)/usr/lib/dracut/modules.d/90xts-aesni

# A checkout that was built holds kbuild's output beside the sources.
sources = $(filter-out %.mod.c,$(wildcard $(1)/Kbuild $(1)/*.[chS] $(1)/*.inc))

# $(call fill,TEMPLATE,FILE,MODE[,NAME])
fill = sed 's/@VERSION@/$(version)/; s/@NAME@/$(4)/; s/@MODULE@/$(subst -,_,$(4))/' $(1) | \
	install -Dm$(3) /dev/stdin $(2)

# $(call complete,SHELL,FILE) installs nothing where the library for it is missing.
describe := PYTHONPATH=../scripts PYTHONDONTWRITEBYTECODE=1 ./describe-command
complete = script=$$($(describe) $(1)) && \
	if [ "$$script" ]; then printf '%s\n' "$$script" | install -Dm644 /dev/stdin $(2); fi

.PHONY: install uninstall files-dkms files-tools remove-files may-change has-programs version
.NOTPARALLEL:

version:
	@echo $(version)

files-dkms:
	install -Dm644 -t $(driver) $(call sources,..)
	install -Dm644 -t $(driver)/src $(call sources,../src)
	$(call fill,dkms.conf,$(driver)/dkms.conf,644,xts-aesni)
	install -Dm755 -t $(driver)/packaging kernel-toolchain
	$(call fill,setup,$(lib)/setup,755)
	install -Dm644 -t $(lib) images.sh signing.sh
	install -Dm644 modprobe.conf $(modprobe)
	install -Dm755 kernel-hook $(DESTDIR)/etc/kernel/postinst.d/dkms-xts-aesni
	install -Dm755 kernel-hook $(DESTDIR)/etc/kernel/header_postinst.d/dkms-xts-aesni
	install -Dm755 kernel-hook $(DESTDIR)/usr/lib/kernel/install.d/41-xts-aesni.install
	install -Dm755 initramfs-tools-hook $(initramfs_hook)
	install -Dm755 dracut-module $(dracut)/module-setup.sh
	install -Dm644 mkinitcpio.conf $(DESTDIR)/etc/mkinitcpio.conf.d/zz-xts-aesni.conf

files-tools:
	install -Dm644 -t $(bench) $(call sources,../bench/module)
	$(call fill,dkms.conf,$(bench)/dkms.conf,644,xts-aesni-bench)
	install -Dm755 -t $(bench)/packaging kernel-toolchain
	install -Dm755 ../scripts/xts-aesni $(share)/xts-aesni
	cd ../scripts && find xts_aesni -name __pycache__ -prune -o -type f -print0 | \
		xargs -0 -I{} install -Dm644 {} $(abspath $(share))/{}
	install -Dm644 /dev/null $(man)
	page=$$(scdoc <xts-aesni.8.scd) && printf '%s\n' "$$page" | $(describe) man >$(man)
	$(call complete,bash,$(bash_completion))
	$(call complete,zsh,$(zsh_completion))
	install -d $(dir $(launcher))
	ln -sfn ../share/xts-aesni/xts-aesni $(launcher)

# Those of any version.  A folder with this file in it is somebody's own checkout.
remove-files:
	rm -f $(DESTDIR)/etc/{kernel/*.d,mkinitcpio.conf.d,pacman.d/hooks}/{,dkms-,zz-}xts-aesni{,.conf,.hook}
	rm -f $(DESTDIR)/usr/lib/kernel/install.d/*-xts-aesni.install $(initramfs_hook)
	rm -f $(modprobe) $(launcher) $(man) $(bash_completion) $(zsh_completion)
	rm -rf $(dracut) $(lib) $(share)
	for dir in $(DESTDIR)/usr/src/xts-aesni{,-bench}-[0-9]*; do \
		[ -e "$$dir/packaging/Makefile" ] || rm -rf "$$dir"; done

ifdef DESTDIR
install: files-dkms files-tools
uninstall: remove-files
else
may-change:
	@[ "$$(id -u)" = 0 ] || { echo "xts-aesni: this needs root: run it with sudo" >&2; exit 1; }
	@[ ! -e $(driver)/packaging/Makefile ] || { \
		echo "xts-aesni: DKMS needs $(driver): move that checkout elsewhere" >&2; exit 1; }
	@! dpkg-query -S $(lib)/setup >/dev/null 2>&1 || { \
		echo "xts-aesni: the packages are installed: run \`apt purge xts-aesni-dkms\`" >&2; exit 1; }

has-programs:
	@for program in dkms scdoc; do command -v $$program >/dev/null || { \
		echo "xts-aesni: $$program is missing: install the package $$program" >&2; exit 1; }; done

# DKMS needs an earlier version's source in order to remove it.
install: may-change has-programs
	./setup remove xts-aesni-bench
	./setup remove xts-aesni
	$(MAKE) -s remove-files files-dkms files-tools
	$(lib)/setup add xts-aesni-bench || true
	$(lib)/setup add xts-aesni

uninstall: may-change
	./setup uninstall
	$(MAKE) -s remove-files
	rm -rf /var/lib/xts-aesni
endif
