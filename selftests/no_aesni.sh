#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A CPU without AES-NI gets a clean refusal, and its volumes open as before.
#
# tier: test 6.1
# vm: 6.1 6.12 7.3 --cpu qemu64 --expect none

# shellcheck source=selftests/volume.sh
. ./volume.sh

need_guest
! cpu_has aes || skip_all "the CPU has AES-NI"

refused() {
	refuses "No such device" insert
	find_drivers
	same "our drivers" "${ours[*]}" ""
}

volume_opens() {
	new_disk 2M
	luks_format "${SMALL_LUKS2[@]}"
	load_stock
	through --as-is "$stock" cryptsetup open "${PASSPHRASE[@]}" "$disk" "$NAME"
	write_data 0
	check_data 0
}

check "modprobe fails with ENODEV" refused
check "LUKS still opens" volume_opens
finish
