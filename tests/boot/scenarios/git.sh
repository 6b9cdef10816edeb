# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# Debian 13: `make install` from a clone, and the ways in which the driver
# declines to load, none of which may stop a boot.

scenario() {
	fresh trixie
	install_from_git
	make_advised_image
	make_disk
	boot "$linux" max "$NO_AESNI_INTEL $NO_SYSTEMD" root_is_on_ours aesni_intel_is_absent
	boot "$linux" max "module_blacklist=xts_aesni $NO_SYSTEMD" root_is_on_stock
	boot "$linux" max "modprobe.blacklist=xts_aesni $NO_SYSTEMD" root_is_on_stock
	boot "$linux" qemu64 "$NO_SYSTEMD" root_is_on_stock
	boot "$linux" max "fips=1 $NO_SYSTEMD" root_is_on_stock
}
