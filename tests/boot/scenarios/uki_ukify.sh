# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# Secure Boot and systemd-boot, with UKIs that kernel-install has ukify make of
# initramfs-tools' images.  The way back is chosen from the menu.

scenario() {
	fresh_uefi
	put_key_in_initramfs
	use_ukify

	install_packages
	make_advised_image
	check "doctor reads the UKI" doctor_says "-$linux.efi holds the module"
	enrol /var/lib/dkms/mok.pub
	make_disk
	boot_uefi "installed" root_is_on_ours

	cp "$esp/EFI/Linux/"*"$linux.efi" "$esp/EFI/Linux/without-xts_aesni.efi"
	boot_uefi "the way back" --choose without-xts_aesni driver_stays_out
	rm "$esp/EFI/Linux/without-xts_aesni.efi"

	step apt_get install linux-base/trixie-backports
	upgrade_kernel
	make_disk
	boot_uefi "new kernel" root_is_on_ours kernel_is_the_second

	purge_packages
	make_advised_image
	make_disk
	boot_uefi "purged" root_is_on_stock kernel_is_the_second
}
