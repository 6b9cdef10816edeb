# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# Debian 11, the oldest that we support: Linux 5.10, DKMS 2.8 and Python 3.9.

# This kernel cannot say which driver a volume has, so the command exits with 3.
root_switches_unconfirmed() {
	xts-aesni switch --all --to stock --key-file /root/passphrase >/run/output || [ $? = 3 ]
	[ "$(modules_in_use)" != xts_aesni ]
	xts-aesni switch --all --key-file /root/passphrase >>/run/output || [ $? = 3 ]
	root_is_on_ours
}

# shellcheck disable=SC2016 # the backticks are the manual's
follow_advice_to_sign() {
	inside sh -ec "$(sed -n '/^sudo openssl req/,/^```/{/^```/d;s/sudo //;p}' "$top/docs/install.md")" &&
		logged inside /usr/lib/xts-aesni/setup add xts-aesni &&
		[ "$(inside modinfo -k "$linux" -F signer xts_aesni)" = DKMS ] &&
		[ "$(stat -c %a "$root/root/mok.priv")" = 600 ]
}

scenario() {
	fresh bullseye
	install_packages
	kernel_changes_under_its_name
	make_advised_image
	make_disk
	boot "$linux" max "" root_is_on_ours doctor_finds_nothing root_switches_unconfirmed \
		benchmark_module_loads data_is_written

	purge_packages
	make_advised_image
	check "nothing is left in the initramfs" initramfs_count "$linux" xts.aesni 0
	boot "$linux" max "$NO_SYSTEMD" root_is_on_stock data_is_whole

	pretend_secure_boot
	install_from_git
	check "it says that the module is not signed" says 'have DKMS sign it'
	check "the advice for Secure Boot gets the module signed" follow_advice_to_sign
	check "it then asks to enrol that key" says 'mokutil --import /root/mok.der'
}
