# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# Debian 12, dracut: `make install` from a clone, a key that is not trusted, and
# `make uninstall`.

scenario() {
	fresh bookworm
	use_dracut
	install_from_git
	make_advised_image
	check "doctor reads dracut's image" doctor_says "$linux holds the module"
	make_disk
	boot "$linux" max "" root_is_on_ours
	boot "$linux" max module.sig_enforce=1 root_is_on_stock doctor_asks_to_enrol_the_key
	mkdir -p "$root/var/lib/xts-aesni/tune"
	untouched "make uninstall succeeds" inside make -C /srv/clone uninstall
	check "nothing is left" nothing_is_left
	make_advised_image
	check "nothing is left in the initramfs" initramfs_count "$linux" xts.aesni 0
}
