# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Whether Secure Boot will let the driver load, and what to do if not.

owners_certificate() (
	set +u
	# shellcheck source=/dev/null
	for file in /etc/dkms/framework.conf{,.d/*.conf}; do . "$file"; done &>/dev/null
	echo "${mok_certificate-}"
)

# That of the key with which DKMS signs: the owner's, its own, Ubuntu's or Debian 11's.
certificate() {
	realpath -eq "$(owners_certificate)" /var/lib/{dkms/mok.pub,shim-signed/mok/MOK.der} \
		/root/mok.der | head -n1
}

# From 3.4 DKMS signs nothing in a chroot, where a new key could end up on many machines.  A key
# that exists is safe to use.  The owner's own setting overrides this one.
[ ! "$(certificate)" ] || export try_sign_modules=true

secure_boot_is_on() {
	[[ $(od -An -tu1 /sys/firmware/efi/efivars/SecureBoot-* </dev/null 2>&1) = *' 1' ]]
}

booted_without_shim() {
	secure_boot_is_on && [ ! "$(echo /sys/firmware/efi/efivars/{MokListRT,SbatLevelRT}-*)" ]
}

# Some kernels, such as Arch's, take any module though Secure Boot is on.
kernel_demands_signatures() {
	grep -qsx Y /sys/module/module/parameters/sig_enforce ||
		grep -qsE '\[(integrity|confidentiality)\]' /sys/kernel/security/lockdown ||
		{ secure_boot_is_on && ! grep -qsF '[none]' /sys/kernel/security/lockdown; }
}

is_signed() {
	[ "$(modinfo -k "$1" -F signer xts_aesni 2>/dev/null)" ]
}

key_is_trusted() {
	[ -d /sys/module/xts_aesni ] || { booted_without_shim && [ "$(owners_certificate)" ]; } ||
		mokutil --test-key "$(certificate)" 2>&1 | grep -qE 'already (enrolled|in db|in the built-in)'
}

# enrol RELEASE
enrol() {
	if ! is_signed "$1"; then
		echo "have DKMS sign it: see 'Secure Boot' in install.md"
	elif booted_without_shim; then
		echo "sign it with a key of your own, as this machine has no shim: see 'Secure Boot' in install.md"
	else
		has mokutil || echo -n "install mokutil, "
		echo "run \`sudo mokutil --import $(certificate)\`, reboot at the keyboard, and choose Enroll MOK"
	fi
}

# advise_signing RELEASE
advise_signing() {
	kernel_demands_signatures || return 0
	is_signed "$1" && key_is_trusted && return
	say "This kernel will refuse the driver until it trusts its signature." "First $(enrol "$1")."
	[ ! -e /sys/class/tpm/tpm0 ] || say "A new key can make the TPM ask for a volume's recovery key."
}
