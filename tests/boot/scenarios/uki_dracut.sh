# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# Secure Boot, with UKIs that dracut makes and signs.

scenario() {
	local uki

	fresh_uefi
	put_key_in_initramfs
	use_dracut
	use_systemd_boot
	# The owner's hook makes the UKIs, and not kernel-install.
	rm "$root"/etc/{kernel/postinst.d/zz-,initramfs/post-update.d/}systemd-boot
	# shellcheck disable=SC2016
	printf '%s\n' '#!/bin/sh' 'dracut --quiet --force --kver "$1"' |
		install /dev/stdin "$root/etc/kernel/postinst.d/uki"
	cat >"$root/etc/dracut.conf.d/uki.conf" <<-EOF
		uefi="yes"
		uefi_secureboot_key=/etc/kernel/owner.key
		uefi_secureboot_cert=/etc/kernel/owner.pem
		kernel_cmdline="$(command_line "$NO_SYSTEMD")"
	EOF
	step inside /etc/kernel/postinst.d/uki "$linux"

	install_packages dkms
	make_advised_image
	enrol /var/lib/dkms/mok.pub
	make_disk
	boot_uefi "installed" root_is_on_ours

	step apt_get install linux-base/trixie-backports
	upgrade_kernel
	make_disk
	boot_uefi "new kernel" root_is_on_ours kernel_is_the_second

	# The way back where there is no menu: the firmware starts a copy.
	uki=("$esp/EFI/Linux/linux-$new"*.efi)
	cp "${uki[0]}" "$esp/without-xts_aesni.efi"
	cp "$work/files/variables" "$work/variables"
	step inside cp /etc/kernel/owner.pem /mnt
	step among_files boot,uefi virt-fw-vars --input /usr/share/OVMF/OVMF_VARS_4M.ms.fd --output variables \
		--add-db "$OWNER" owner.pem --append-boot-filepath '\without-xts_aesni.efi'
	boot_uefi "with no menu" driver_stays_out
	rm "$esp/without-xts_aesni.efi"
	cp "$work/variables" "$work/files/variables"

	purge_packages
	make_advised_image
	make_disk
	boot_uefi "purged" root_is_on_stock kernel_is_the_second
}
