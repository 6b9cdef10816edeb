#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# With retpolines and return thunks on, loading and running draw no complaint.
#
# vm: 6.12 7.3 6.12-rt --append "spectre_v2=retpoline retbleed=unret,force"
#
# 6.1 cannot force return thunks, so it gets a CPU family that needs them:
# vm: 6.1 --cpu max,family=22 --expect sse,avx,vaes256 --append "spectre_v2=retpoline retbleed=unret"

# shellcheck source=selftests/volume.sh
. ./volume.sh

readonly STATUS=/sys/devices/system/cpu/vulnerabilities

need_guest
[[ $(<$STATUS/spectre_v2) == *Retpolines* && $(<$STATUS/retbleed) == *"return thunk"* ]] ||
	skip_all "boot with spectre_v2=retpoline retbleed=unret,force"
need_unloaded

run_every_path() {
	load
	new_disk 1M
	for driver in "${ours[@]}"; do
		plain_open "$driver"
		write_data 0
		check_data 0
		close
	done
}

quiet() {
	local before

	before=$(<$STATUS/spectre_v2)
	log_of run_every_path
	[[ ! ${log,,} =~ warning|thunk|spectre|retpoline ]] || fail "the kernel logged: $log"
	same spectre_v2 "$(<$STATUS/spectre_v2)" "$before"
	# The kernel warns of a bad thunk once a boot, but the taint lasts.
	same "taint from a warning" $(($(</proc/sys/kernel/tainted) & 1 << 9)) 0
}

check "no warning with mitigations on" quiet
finish
