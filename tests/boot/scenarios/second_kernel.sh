# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# Debian 13: a kernel for which the build fails boots on stock, and late headers
# bring the driver, though the benchmark module is broken.

scenario() {
	fresh trixie
	step apt_get install linux-base/trixie-backports
	install_packages
	make_advised_image
	step break_source xts-aesni-bench
	broken_build
	make_disk
	boot "$new" max "" root_is_on_stock doctor_names_the_build_log

	step repair_source xts-aesni
	step apt_get purge "$(second headers)"
	check "doctor asks for missing headers" doctor_says "linux-headers-$new on Debian"
	untouched "headers install after their kernel, though the benchmark module is broken" \
		apt_get install "$(second headers)"
	make_advised_image
	check "the driver's log is gone" fails test -e "$root/var/log/xts-aesni/xts-aesni-$new.log"
	make_disk
	boot "$new" max "$NO_AESNI_INTEL $NO_SYSTEMD" root_is_on_ours aesni_intel_is_absent

	touch -d 2000-01-01 "$root/boot/initrd.img-$new"
	check "doctor finds a stale initramfs" doctor_says "$new is older than the module"
	check "the kernel can be removed" apt_get purge "linux-*-$new"
	check "its module goes with it" fails test -e "$root/lib/modules/$new/updates"

	# Leave the kernel's own hook to do it alone.
	step rm "$root/etc/kernel/header_postinst.d/dkms-xts-aesni"
	check "it installs again" apt_get install "$(second image)" "$(second headers)"
	check "its first initramfs has the driver" initramfs_count "$new" xts_aesni.ko 1
}
