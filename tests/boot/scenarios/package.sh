# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# Debian 13, initramfs-tools: the packages put the root on the driver.

# tier: test
scenario() {
	fresh trixie
	install_packages
	make_advised_image
	make_disk
	boot "$linux" max "" root_is_on_ours status_agrees doctor_finds_nothing benchmark_module_loads
	purge_packages
}
