#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The module needs nothing from aesni_intel.
#
# tier: test 6.1
# vm: 6.1 6.12 7.3

# shellcheck source=selftests/volume.sh
. ./volume.sh

need_guest
need_unloaded

alone() {
	[ ! -d /sys/module/aesni_intel ] || rmmod aesni_intel
	defer unload
	load
	new_disk 2M
	luks_format "${SMALL_LUKS2[@]}"
	through --as-is "$best" cryptsetup open "${PASSPHRASE[@]}" "$disk" "$NAME"
	write_data 0
	close
	[ ! -d /sys/module/aesni_intel ] || fail "aesni_intel was loaded"

	unload
	load_stock
	luks_open "$stock"
	check_data 0
}

check "LUKS works with no aesni_intel" alone
finish
