# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Boot images belong to the distribution and the owner.  We only name their command.

# image_command RELEASE
image_command() {
	local pkgbase

	pkgbase=$(cat "/lib/modules/$1/pkgbase" 2>/dev/null)
	if has update-initramfs && has mkinitramfs; then
		echo "run: sudo update-initramfs -u -k $1"
	elif [ -e "/var/lib/dpkg/info/linux-image-$1.postinst" ]; then
		echo "run: sudo dpkg-reconfigure linux-image-$1"
	elif has limine-mkinitcpio; then # which renews the hash that Limine checks
		echo "run: sudo limine-mkinitcpio"
	elif has mkinitcpio && [ -e "/etc/mkinitcpio.d/$pkgbase.preset" ]; then
		echo "run: sudo mkinitcpio -p $pkgbase"
	elif has dracut && has rpm; then
		echo "run: sudo dracut --force --kver $1"
	else
		echo "do as you do for a new kernel"
	fi
}

# The kernel that will boot next is the newest, except on Arch, whose kernels are flavours.
next_release() {
	if [ -e "/lib/modules/$(uname -r)/pkgbase" ]; then uname -r; else releases | tail -n1; fi
}

# advise_new_image RELEASE
advise_new_image() {
	[ "$1" ] || return 0
	say "A new kernel brings a new image.  To make one now, $(image_command "$1")" \
		"If your boot loader checks the image's hash or signature, renew that before you reboot."
	[ ! -e /sys/class/tpm/tpm0 ] ||
		say "If the TPM unlocks a volume, a new image can make it ask for the recovery key."
}
