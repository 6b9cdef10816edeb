#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Under fips=1, registering would panic the kernel or displace a validated driver.
#
# Debian builds 7.3 with no FIPS mode.
# vm: 6.1 6.12 --append fips=1 --expect none

# shellcheck source=selftests/volume.sh
. ./volume.sh

need_guest
grep -qsx 1 /proc/sys/crypto/fips_enabled || skip_all "not booted with fips=1"

refused() {
	log_of refuses "could not insert" insert
	[[ ${log,,} =~ xts_aesni:[^$'\n']*fips ]] || fail "no reason in the log: $log"
	find_drivers
	same "our drivers" "${ours[*]}" ""
}

stock_serves() {
	load_stock
	new_disk 1M
	plain_open --as-is "$stock"
	write_data 0
	check_data 0
}

check "modprobe fails, and the log says why" refused
check "stock keeps serving" stock_serves
finish
