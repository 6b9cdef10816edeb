# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# A root that the TPM unlocks by PCRs 7 and 9, and so only from one initramfs.

root_is_bound_to_pcrs_7_and_9() {
	bind_root 7+9
}

driver_loads_from_the_root() {
	udevadm settle
	[ -e /sys/module/xts_aesni ]
	[ "$(modules_in_use)" = aesni_intel ]
}

doctor_names_the_pcr() {
	doctor_finds "remedy *have the recovery key of /dev/vda at hand"
	grep '^ok *tpm */dev/vda: the TPM unlocks it by PCR 7+9, so a new boot image' /run/output
	grep '^ok *signature' /run/output
	grep '^ok *volumes .*: root' /run/output
}

scenario() {
	fresh_uefi
	use_tpm
	# As on Fedora.
	echo 'post_transaction="dracut --regenerate-all --force"' >"$root/etc/dkms/framework.conf.d/dracut.conf"
	use_grub "$linux" "$TPM"
	boot_uefi "before the install" --passphrase "$passphrase" root_is_bound_to_pcrs_7_and_9

	install_packages
	check "they say what a new image can do" says "a new image can make it ask for the recovery key"
	enrol /var/lib/dkms/mok.pub
	remake_disk
	use_grub "$linux" "$TPM"
	# As the manual says, the owner binds it to PCR 7 alone for one boot.
	boot_uefi "installed" driver_loads_from_the_root doctor_names_the_pcr root_switches_to_ours \
		root_is_bound_to_pcr_7

	make_advised_image
	use_grub "$linux" "$TPM $NO_SYSTEMD"
	boot_uefi "a new image" root_is_on_ours root_is_bound_to_pcrs_7_and_9

	purge_packages
	remake_disk
	use_grub "$linux" "$TPM $NO_SYSTEMD"
	boot_uefi "purged" root_is_on_ours

	make_advised_image
	use_grub "$linux" "$TPM $NO_SYSTEMD"
	start_firmware ""
	check "a new image does ask for the key" grep 'nobody at the keyboard' "$work/console"
}
