#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Loading and unloading: which paths register, how they rank, and who serves.
#
# tier: test
# vm: 5.10 6.1 6.12 7.3
#
# Neither XSAVE nor AVX; XSAVE alone; both, but no VAES:
# vm: 6.1 6.12 7.3 --cpu Westmere --expect sse -- paths
# vm: 6.1 6.12 7.3 --cpu Denverton --expect sse -- paths
# vm: 6.1 6.12 7.3 --cpu SandyBridge --expect sse,avx -- paths
#
# AVX with no XSAVE to hold its state, on which stock's aesni_intel crashes:
# vm: 6.1 6.12 7.3 --cpu max,-xsave --expect sse --append module_blacklist=aesni_intel -- paths

# shellcheck source=selftests/volume.sh
. ./volume.sh

need_unloaded
load_stock

# run-in-vm states the paths of its CPU model.  Elsewhere the flags decide.
expected_paths() {
	if [ "$XTS_AESNI_PATHS" ]; then
		echo "${XTS_AESNI_PATHS//,/ }"
		return
	fi
	echo sse
	cpu_has xsave avx || return 0
	echo avx
	cpu_has avx2 vaes || return 0
	echo vaes256
	cpu_has avx512f avx512bw avx512_vbmi2 vpclmulqdq || return 0
	echo vaes512
}

exact_paths() {
	local expected

	read -rd '' -a expected < <(expected_paths) || true
	defer unload
	load
	same paths "$(printf '%s\n' "${ours[@]#xts_aesni_}" | sort)" \
		"$(printf '%s\n' "${expected[@]}" | sort)"
	# CPUs that down-clock keep off zmm, so either VAES path may lead.
	[[ ${expected[-1]} == vaes512 && $best == xts_aesni_vaes256 ]] ||
		same "best path" "$best" "xts_aesni_${expected[-1]}"
	same "passed the kernel's self-test" \
		"$(grep -A4 '^driver *: xts_aesni_' /proc/crypto | grep -c '^selftest *: passed')" \
		${#ours[@]}

	new_disk 1M
	for driver in "${ours[@]}"; do
		interchange plain_open "$driver"
	done
}

# ranks PRIORITY: the best path has it, and the others stay out of the way.
ranks() {
	local driver

	same "priority of $best" "${priority[$best]}" "$1"
	for driver in "${ours[@]:1}"; do
		((priority[$driver] < 100 && priority[$driver] < $1)) ||
			fail "$driver has priority ${priority[$driver]}"
	done
}

takes_over() {
	defer unload
	new_disk 1M
	load
	ranks 1000
	plain_open --as-is "$best"
	write_data 0
	refuses "in use" rmmod xts_aesni
	close

	unload
	same "drivers left" "${ours[*]}" ""
	plain_open --as-is "$stock"
	check_data 0
}

# with_priority PRIORITY best|stock
with_priority() {
	defer unload
	new_disk 1M
	load_with_priority "$1"
	ranks "$1"
	same parameter "$(<$SYSFS/parameters/priority)" "$1"
	plain_open --as-is "${!2}"
}

# with_path VALUE DRIVER
with_path() {
	defer unload
	new_disk 1M
	insert "path=$1"
	settle
	same "first driver" "$best" "$2"
	ranks 1000
	plain_open --as-is "$2"
}

path_that_the_cpu_lacks() {
	[[ $(expected_paths) != *vaes512* ]] || skip "this CPU has every path"
	log_of with_path vaes512 "xts_aesni_$(expected_paths | xargs -n1 | tail -n1)"
	[[ $log == *"ignoring path=vaes512"* ]] || fail "the log does not say so: $log"
}

check "paths: exactly this CPU's, and each agrees with stock" exact_paths
check "default: takes over, stays while in use, and hands back to stock" takes_over
check "priority 50: stock keeps serving" with_priority 50 stock
check "priority 2000: ours serves" with_priority 2000 best
check "priority that is no number: refused" refuses "Invalid" insert priority=high
check "priority below zero: refused" refuses "Invalid" insert priority=-1
check "path sse: it serves" with_path sse xts_aesni_sse
check "path as a driver's name, in capitals" with_path XTS_AESNI_SSE xts_aesni_sse
check "path that the CPU lacks: the best serves" path_that_the_cpu_lacks
check "path that does not exist: refused" refuses "Invalid" insert path=vaes
finish
