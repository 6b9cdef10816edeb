# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# Debian 12: the busy root switches to stock and back, a failed build is harmless
# under DKMS 3.0, and after a purge the data is whole.

scenario() {
	fresh bookworm
	install_packages
	make_advised_image
	make_disk
	boot "$linux" max "" root_is_on_ours root_switches_to_stock_and_back data_is_written \
		purge_leaves_the_root_working

	# DKMS 3.0 differs from 3.2 in how it fails.
	broken_build
	step clone
	check "make install refuses to overwrite the packages" refuses install
	check "make uninstall refuses to remove them" refuses uninstall

	purge_packages
	make_advised_image
	check "nothing is left in the initramfs" initramfs_count "$new" xts.aesni 0
	step inside update-initramfs -u -k "$linux"
	boot "$linux" max "$NO_SYSTEMD" root_is_on_stock data_is_whole
}
