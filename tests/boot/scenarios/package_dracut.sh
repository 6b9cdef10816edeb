# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# Debian 13, dracut: the root opens with no aesni_intel, and a generic image
# heeds the owner's modprobe.d.

priority_is_the_one_set() {
	grep -x 4002 /sys/module/xts_aesni/parameters/priority
}

doctor_names_the_blacklist() {
	doctor_finds '^problem *loaded.*blacklisted by the line'
}

switch_leaves_it_out() {
	xts-aesni switch --all --key-file /root/passphrase >/run/output 2>&1 && return 1
	grep blacklist /run/output
	root_is_on_stock
}

scenario() {
	fresh trixie
	use_dracut
	echo options xts_aesni priority=4002 >"$root/etc/modprobe.d/xts_aesni.conf"
	install_packages
	make_advised_image
	make_disk
	boot "$linux" max "$NO_AESNI_INTEL $NO_SYSTEMD" root_is_on_ours aesni_intel_is_absent \
		priority_is_the_one_set

	echo blacklist xts-aesni >"$root/etc/modprobe.d/unwanted.conf"
	make_advised_image
	make_disk
	boot "$linux" max "" root_is_on_stock doctor_names_the_blacklist switch_leaves_it_out
}
