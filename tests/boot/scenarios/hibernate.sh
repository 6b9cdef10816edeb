# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# The machine hibernates through the driver, to a swap file on its encrypted
# root.  It resumes from an image without the driver, and from one with it.

it_hibernates_and_resumes() {
	head -c 32M /dev/urandom >/run/memory
	sha256sum /run/memory >/run/memory.sha256
	[ -e /swap ] || { fallocate -l 400M /swap && chmod 600 /swap && mkswap /swap; }
	swapon /swap
	filefrag -v /swap | awk '$1 == "0:" { print $4 + 0 }' >/sys/power/resume_offset
	echo "resume_offset=$(cat /sys/power/resume_offset)"
	mountpoint -d / >/sys/power/resume
	echo shutdown >/sys/power/disk
	echo disk >/sys/power/state
	sha256sum -c /run/memory.sha256
	echo 1 >/proc/sys/vm/drop_caches
}

# hibernate TITLE CHECK, where that check leaves the root on the driver.
hibernate() {
	local after=(it_hibernates_and_resumes root_is_on_ours data_is_whole)
	local checks="$2 data_is_written ${after[*]}" offset

	start "$linux" max "$NO_SYSTEMD" "$checks"
	check "$1: the root is on the driver" grep "^passed: $2" "$work/console"
	check "$1: it turns itself off" fails grep "ed: it_hibernates" "$work/console"
	mv "$work/console" "$work/before"
	offset=$(grep -o 'resume_offset=[0-9]*' "$work/before")

	start "$linux" max "$NO_SYSTEMD resume=/dev/mapper/root $offset" "$checks"
	check "$1: it does not boot afresh" fails grep "^passed: booted" "$work/console"
	grep '^passed: booted' "$work/before" >>"$work/console"
	report_checks "$1" "${after[@]}"
}

scenario() {
	fresh trixie
	install_packages
	make_disk
	check "the image lacks the driver" initramfs_count "$linux" xts_aesni.ko 0
	hibernate "not in the image" root_switches_to_ours
	make_advised_image
	hibernate "in the image" root_is_on_ours
}
