# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# Secure Boot with the owner's key in the firmware, and no shim to enrol another.

advice_is_to_use_that_key() {
	/usr/lib/xts-aesni/setup enrol "$(uname -r)" | grep 'no shim'
}

# setup looks for these words before it asks.
mokutil_finds_the_key_in_db() {
	mokutil --test-key /etc/kernel/owner.der | grep 'already in db'
}

scenario() {
	fresh_uefi
	put_key_in_initramfs
	use_ukify
	rm "$root"/sys/firmware/efi/efivars/MokListRT-*
	step among_files boot,uefi virt-fw-vars --inplace variables --add-db "$OWNER" certificate
	step inside sbsign --key /etc/kernel/owner.key --cert /etc/kernel/owner.pem \
		--output /boot/efi/EFI/BOOT/BOOTX64.EFI /usr/lib/systemd/boot/efi/systemd-bootx64.efi

	install_packages dkms
	check "they do not advise mokutil" fails says 'mokutil --import'
	check "they say to sign with the owner's key" says 'sign it with a key of your own'
	step inside openssl x509 -in /etc/kernel/owner.pem -outform DER -out /etc/kernel/owner.der
	printf '%s\n' mok_signing_key=/etc/kernel/owner.key mok_certificate=/etc/kernel/owner.der \
		>>"$root/etc/dkms/framework.conf"
	untouched "the manual's command succeeds" inside /usr/lib/xts-aesni/setup add xts-aesni
	make_advised_image
	make_disk
	boot_uefi "signed" root_is_on_ours advice_is_to_use_that_key mokutil_finds_the_key_in_db
}
