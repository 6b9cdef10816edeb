# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# Secure Boot, shim, GRUB and dracut, with a root that the TPM unlocks by PCR 7.

# The request is withdrawn, or the next boot would wait in MokManager.
the_advised_command_asks_for_enrolment() {
	local command

	command=$(/usr/lib/xts-aesni/setup enrol "$(uname -r)" | grep -o 'mokutil --import [^`]*')
	printf 'once\nonce\n' | $command
	mokutil --list-new | grep 'DKMS module signing key'
	mokutil --revoke-import
}

# setup looks for these words before it asks.
mokutil_knows_the_key() {
	mokutil --test-key /var/lib/dkms/mok.pub | grep 'already enrolled'
}

scenario() {
	fresh_uefi
	use_tpm
	use_grub "$linux" "$TPM $NO_SYSTEMD"
	boot_uefi "before the install" --passphrase "$passphrase" root_is_bound_to_pcr_7

	install_packages dkms
	check "they say how to enrol the key" says 'mokutil --import /var/lib/dkms/mok.pub'
	make_advised_image
	remake_disk
	use_grub "$linux" "$TPM $NO_SYSTEMD"
	boot_uefi "key not enrolled" root_is_on_stock the_advised_command_asks_for_enrolment
	enrol /var/lib/dkms/mok.pub
	boot_uefi "key enrolled" root_is_on_ours mokutil_knows_the_key

	step apt_get install linux-base/trixie-backports
	upgrade_kernel
	remake_disk
	use_grub "$new" "$TPM $NO_SYSTEMD"
	boot_uefi "new kernel" root_is_on_ours

	purge_packages
	make_advised_image
	remake_disk
	use_grub "$new" "$TPM $NO_SYSTEMD"
	boot_uefi "purged" root_is_on_stock
}
