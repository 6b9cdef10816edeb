# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # setup sets $lib
#
# Whether Secure Boot will let the driver load, and what to do if not.

ubuntu_certificate=/var/lib/shim-signed/mok/MOK.der

# dkms_setting NAME: fail if it is not set.
dkms_setting() (
	set +u
	for file in /etc/dkms/framework.conf{,.d/*.conf}; do
		# shellcheck source=/dev/null
		[ ! -e "$file" ] || . "$file" >/dev/null
	done
	[ "${!1}" ] && echo "${!1}"
)

# Before version 3, DKMS signs only on Ubuntu, or through a script such as Debian 11's.
dkms_needs_a_script() {
	[[ $(dkms --version) = dkms?2.* ]] && ! { [ -e $ubuntu_certificate ] && has kmodsign; }
}

# The certificate of the key with which DKMS signs.
certificate() {
	if dkms_needs_a_script; then
		echo /root/mok.der
	elif [[ -e $ubuntu_certificate && ! -e /var/lib/dkms/mok.pub ]]; then
		dkms_setting mok_certificate || echo $ubuntu_certificate
	else
		dkms_setting mok_certificate || echo /var/lib/dkms/mok.pub
	fi
}

booted_without_shim() {
	secure_boot_is_on && ! has_efi_variable MokListRT && ! has_efi_variable SbatLevelRT
}

# Some kernels, such as Arch's, take any module though Secure Boot is on.
kernel_demands_signatures() {
	grep -qsx Y /sys/module/module/parameters/sig_enforce ||
		grep -qsE '\[(integrity|confidentiality)\]' /sys/kernel/security/lockdown ||
		{ secure_boot_is_on && ! grep -qsF '[none]' /sys/kernel/security/lockdown; }
}

key_is_trusted() {
	[ -d /sys/module/xts_aesni ] ||
		{ booted_without_shim && dkms_setting mok_certificate >/dev/null; } ||
		mokutil --test-key "$(certificate)" 2>&1 | grep -qE 'already (enrolled|in db|in the built-in)'
}

dkms_signs_nothing() {
	dkms_needs_a_script && ! dkms_setting sign_tool >/dev/null
}

advise_enrolling() {
	if kernel_demands_signatures && { dkms_signs_nothing || ! key_is_trusted; }; then
		say "the kernel demands signed modules, so the driver loads only once its key is enrolled: $(enrol)"
	fi
}

enrol() {
	local again="run \`sudo $lib/setup add xts-aesni\`" bindings

	if dkms_signs_nothing; then
		echo -n "this DKMS signs nothing by itself, so "
		[ -e /root/mok.priv ] || echo -n "run \`sudo openssl req -x509 -newkey rsa:2048 -nodes" \
			"-days 36500 -subj /CN=DKMS -keyout /root/mok.priv -outform DER -out /root/mok.der\`, then "
		echo "add sign_tool=/etc/dkms/sign_helper.sh to /etc/dkms/framework.conf, and $again"
		return
	fi
	if booted_without_shim; then
		echo "this machine boots without shim, so sign with a key that its kernel trusts: set" \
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
