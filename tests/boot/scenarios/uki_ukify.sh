# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# Secure Boot and systemd-boot, with UKIs that kernel-install has ukify make of
# initramfs-tools' images.  Both ways back are chosen from the menu.

scenario() {
	fresh_uefi
	put_key_in_initramfs
	use_ukify

	install_packages dkms
	check "they rebuild the UKI" says "rebuilding /boot/efi/EFI/Linux/" "'previous image'"
	enrol /var/lib/dkms/mok.pub
	make_disk
	boot_uefi "installed" root_is_on_ours
	boot_uefi "previous image" --choose "previous image" root_is_on_stock

	step apt_get install linux-base/trixie-backports
	upgrade_kernel
	make_disk
	boot_uefi "new kernel" root_is_on_ours kernel_is_the_second
	boot_uefi "the way back" --choose "${new%%+*}[^,]*, without xts_aesni" driver_stays_out kernel_is_the_second

	purge_packages
	make_disk
	boot_uefi "purged" root_is_on_stock kernel_is_the_second
}
