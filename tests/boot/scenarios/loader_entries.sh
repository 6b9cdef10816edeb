# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# systemd-boot with kernel-install's boot loader entries, and a kernel that is
# replaced under the same name.

module() {
	stat -c %y "$root/lib/modules/$linux"/updates/dkms/xts_aesni.ko*
}

scenario() {
	local before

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

	before=$(module)
	echo '# another build' >>"$root/lib/modules/$linux/build/.config"
	check "doctor finds the module stale" doctor_says "built for another kernel of this name"
	check "the headers' hook succeeds" inside /etc/kernel/header_postinst.d/dkms-xts-aesni "$linux"
	check "it has built the module again" test "$(module)" != "$before"
	check "doctor is content" doctor_says "ok       dkms" "/$linux/initrd.img-$linux holds the module"
	make_disk
	boot_uefi "rebuilt" root_is_on_ours
}
