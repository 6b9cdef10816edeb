# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# From install to purge, with systemd-boot and boot loader entries on the ESP.
# Only the commands that the packages print, and a new kernel, make an image.

doctor_asks_for_a_new_image() {
	doctor_finds "^problem *initramfs.* lacks the module"
	grep "remedy.*sudo update-initramfs -u -k $(uname -r)" /run/output
}

scenario() {
	fresh_uefi
	use_systemd_boot
	put_key_in_initramfs
	command_line "$NO_SYSTEMD" >"$root/etc/kernel/cmdline"
	printf '%s\n' layout=bls BOOT_ROOT=/boot/efi >"$root/etc/kernel/install.conf"
	step inside update-initramfs -u
	install_packages
	enrol /var/lib/dkms/mok.pub
	make_disk
	boot_uefi "the old image" root_is_on_stock root_switches_to_ours doctor_asks_for_a_new_image

	install_packages
	make_advised_image
	check "doctor reads the entry's copy" doctor_says "/$linux/initrd.img-$linux holds the module"
	boot_uefi "a new image" root_is_on_ours

	step apt_get install linux-base/trixie-backports
	upgrade_kernel
	check "its image has the driver" initramfs_count "$new" xts_aesni.ko 1
	purge_packages
	make_disk
	boot_uefi "the old image, after the purge" root_is_on_ours kernel_is_the_second

	make_advised_image
	boot_uefi "a new image, after the purge" root_is_on_stock kernel_is_the_second
}
