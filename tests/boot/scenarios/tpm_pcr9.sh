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
	doctor_finds "lacks the module, and is left alone: /dev/vda is bound to the TPM's PCR 9"
	grep '^ok *signature' /run/output
	grep '^ok *volumes .*: root' /run/output
}

root_switches_to_ours() {
	xts-aesni switch --all --key-file /root/passphrase
	root_is_on_ours
}

images() {
	sha256sum "$root"/boot/initrd.img-*
}

scenario() {
	local before

	fresh_uefi
	use_tpm
	# As on Fedora.
	echo 'post_transaction="dracut --regenerate-all --force"' >"$root/etc/dkms/framework.conf.d/dracut.conf"
	use_grub "$linux" "$TPM"
	boot_uefi "before the install" --passphrase "$passphrase" root_is_bound_to_pcrs_7_and_9

	before=$(images)
	install_packages
	check "they leave the image alone" test "$(images)" = "$before"
	check "they say why, and what to do" says "PCR 9" "rebuild-initramfs --force $linux"
	enrol /var/lib/dkms/mok.pub
	remake_disk
	use_grub "$linux" "$TPM"
	# Any new kernel changes PCR 9, so its owner lets go of that for one boot.
	boot_uefi "installed" driver_loads_from_the_root doctor_names_the_pcr root_switches_to_ours \
		root_is_bound_to_pcr_7

	check "bound to PCR 7 alone, the image is rebuilt" inside /usr/lib/xts-aesni/rebuild-initramfs
	use_grub "$linux" "$TPM $NO_SYSTEMD"
	boot_uefi "rebuilt" root_is_on_ours

	step apt_get install linux-base/trixie-backports
	upgrade_kernel
	remake_disk
	use_grub "$new" "$TPM $NO_SYSTEMD"
	boot_uefi "new kernel" root_is_on_ours root_is_bound_to_pcrs_7_and_9

	before=$(images)
	purge_packages
	check "the purge leaves the images alone" test "$(images)" = "$before"
	check "it says why" says "PCR 9" "with its own copy of the driver"
	remake_disk
	use_grub "$new" "$TPM $NO_SYSTEMD"
	boot_uefi "purged" root_is_on_ours

	step inside dracut --quiet --force "/boot/initrd.img-$new" "$new"
	use_grub "$new" "$TPM $NO_SYSTEMD"
	start_firmware ""
	check "a rebuild would have stopped that boot" grep 'nobody at the keyboard' "$work/console"
}
