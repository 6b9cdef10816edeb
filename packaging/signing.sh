# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # setup sets $lib
#
# Whether Secure Boot will let the driver load, and what to do if not.

# The certificate of the key with which DKMS signs.
certificate() (
	set +u
	# Debian 11's, Ubuntu's, and that of DKMS 3.
	mok_certificate=/var/lib/dkms/mok.pub
	for file in /root/mok.der /var/lib/shim-signed/mok/MOK.der /var/lib/dkms/mok.pub; do
		[ ! -e $file ] || mok_certificate=$file
	done
	for file in /etc/dkms/framework.conf{,.d/*.conf}; do
		# shellcheck source=/dev/null
		[ ! -e "$file" ] || . "$file" >/dev/null
	done
	echo "$mok_certificate"
)

# Some kernels, such as Arch's, take any module though Secure Boot is on.
kernel_takes_any_module() {
	grep -qsF '[none]' /sys/kernel/security/lockdown &&
		! grep -qsx Y /sys/module/module/parameters/sig_enforce
}

advise_enrolling() {
	if secure_boot_is_on && ! kernel_takes_any_module && [ ! -d /sys/module/xts_aesni ] &&
		! mokutil --test-key "$(certificate)" 2>&1 | grep -qE 'already (enrolled|in db|in the built-in)'; then
		say "Secure Boot is on, so the driver loads only once its key is enrolled: $(enrol)"
	fi
}

enrol() {
	local again="run \`sudo $lib/setup add xts-aesni\`" bindings

	if [[ $(dkms --version) = dkms?2.* && ! -e $(certificate) ]]; then
		echo "this DKMS signs nothing by itself: set sign_tool in /etc/dkms/framework.conf, and $again"
		return
	fi
	if secure_boot_is_on && ! has_efi_variable MokListRT && ! has_efi_variable SbatLevelRT; then
		echo "this machine boots without shim, so sign with a key that its firmware trusts: set" \
			"mok_signing_key and mok_certificate (DER) in /etc/dkms/framework.conf, and $again"
		return
	fi
	has mokutil || echo -n "install mokutil, "
	[ -e "$(certificate)" ] || echo -n "install openssl, $again, "
	echo -n "run \`sudo mokutil --import $(certificate)\`, reboot at the keyboard, and choose Enroll MOK"
	bindings=$("$lib/tpm-bindings" keys)
	[ ! "$bindings" ] ||
		echo -n ".  Have the recovery key at hand, and bind again afterwards: ${bindings//$'\n'/; }"
	echo
}
