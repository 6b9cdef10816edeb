# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# systemd-boot with kernel-install's boot loader entries, and a kernel that is
# replaced under the same name.

scenario() {
	fresh_uefi
	use_systemd_boot
	put_key_in_initramfs
	command_line "$NO_SYSTEMD" >"$root/etc/kernel/cmdline"
	printf '%s\n' layout=bls BOOT_ROOT=/boot/efi >"$root/etc/kernel/install.conf"
	step inside update-initramfs -u
	install_packages
	check "doctor reads the entry's copy" doctor_says "/$linux/initrd.img-$linux holds the module"
	enrol /var/lib/dkms/mok.pub
	make_disk
	boot_uefi "previous image" --choose "previous image" root_is_on_stock

	kernel_changes_under_its_name
	check "doctor is content" doctor_says "ok       dkms" "/$linux/initrd.img-$linux holds the module"
	make_disk
	boot_uefi "rebuilt" root_is_on_ours
}
