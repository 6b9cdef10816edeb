# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# Debian 13, dracut: the root opens with no aesni_intel, and a full /boot keeps
# its initramfs.

priority_is_the_one_set() {
	grep -x 4002 /sys/module/xts_aesni/parameters/priority
}

scenario() {
	local image

	fresh trixie
	use_dracut
	install_packages dkms
	echo options xts_aesni priority=4002 >"$root/etc/modprobe.d/xts_aesni.conf"
	check "the package can be upgraded" inside sh -c 'dpkg -i /mnt/deb/xts-aesni-dkms_*.deb'
	make_disk
	boot "$linux" max "$NO_AESNI_INTEL" root_is_on_ours aesni_intel_is_absent priority_is_the_one_set

	image=$root/boot/initrd.img-$linux
	cp "$image" "$work/image"
	mount -t tmpfs -o size=$(($(stat -c %s "$image") + 8192)) full "$root/boot"
	cp "$work/image" "$image"
	check "a rebuild fails when /boot is full" fails inside /usr/lib/xts-aesni/rebuild-initramfs
	check "the old initramfs survives it" cmp "$work/image" "$image"
}
