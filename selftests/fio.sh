#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# fio writes and verifies through our driver while memory is short, over both
# sector sizes and dm-crypt's workqueue flags.  Stock then verifies it all again.
#
# XTS_AESNI_ROUNDS repeats this, taking each path in turn, as a soak.
#
# tier: test 6.1
# vm: 6.1 6.12 7.3 6.12-rt
# vm: kunit --memory 320 --timeout 1200 --append cryptomgr.noextratests=1
# vm: 6.12 --cpus 2 --timeout 3000 -- XTS_AESNI_ROUNDS=10

# shellcheck source=selftests/volume.sh
. ./volume.sh

readonly ROUNDS=${XTS_AESNI_ROUNDS:-1}
readonly SECTORS=2048
readonly FLAGS=("" no_read_workqueue no_write_workqueue "no_read_workqueue no_write_workqueue"
	"same_cpu_crypt submit_from_crypt_cpus")
# Slab caches wander by less than this.  A soak that lost 8 bytes a request would exceed it.
readonly SLACK_KIB=768

need_guest
need fio
need_loaded

# Sets $tables, for dmsetup, and writes one fio job for each volume.
lay_out() {
	local size flags options start=0

	names=() tables=
	for size in 512 4096; do
		for flags in "${FLAGS[@]}"; do
			read -ra options <<<"sector_size:$size $flags"
			names+=("$NAME.${#names[@]}")
			tables+="${tables:+;}${names[-1]},,,,0 $SECTORS crypt aes-xts-plain64 $KEY"
			tables+=" 0 $disk $start ${#options[@]} ${options[*]}"
			start=$((start + SECTORS))
			printf '%s\n' "[${options[*]}]" "filename=/dev/mapper/${names[-1]}" \
				"bsrange=$size-64k"
			# The plain volumes take their writes from the page cache.
			[ -z "$flags" ] || echo direct=1
		done
	done >"$work/jobs"
}

open_all() {
	through "$1" dmsetup create --concise <<<"$tables"
}

close_all() {
	[ ! -e "/dev/mapper/${names[0]}" ] || dmsetup remove --retry "${names[@]}"
}

# run_fio ROUND OPTION...
run_fio() {
	printf '%s\n' "[global]" thread ioengine=libaio iodepth=8 rw=randwrite "randseed=$1" \
		verify=crc32c verify_fatal=1 verify_state_save=0 disk_util=0 "${@:2}" |
		cat - "$work/jobs" >"$work/fio"
	fio --max-jobs=${#names[@]} --output-format=json --output="$work/result" "$work/fio"
	# Both runs read every byte back; a fio that checked nothing must not pass.
	same "bytes verified" \
		"$(awk '/"read" :/ { getline; sum += $3 } END { print sum }' "$work/result")" \
		$((${#names[@]} * SECTORS * 512))
}

pages_reclaimed() {
	awk '/^pgsteal_(anon|file)/ { sum += $2 } END { print sum }' /proc/vmstat
}

kernel_kib() {
	echo 3 >/proc/sys/vm/drop_caches
	awk '/^(SUnreclaim|Percpu|VmallocUsed):/ { sum += $2 } END { print sum }' /proc/meminfo
}

one_round() {
	local fallbacks reclaimed

	fallbacks=$(<$SYSFS/parameters/fallbacks)
	reclaimed=$(pages_reclaimed)
	defer close_all
	open_all "$2"
	# The backlog mixes reads in with the writes.
	run_fio "$1" verify_backlog=16
	close_all
	same "requests left to the software AES" $(($(<$SYSFS/parameters/fallbacks) - fallbacks)) 0

	open_all "$stock"
	run_fio "$1" verify_only
	(($(pages_reclaimed) > reclaimed)) || fail "memory was never short"
}

flat() {
	echo "# kernel memory after each round, in KiB: ${usage[*]}"
	# The first round fills the caches.
	((usage[-1] - usage[1] < SLACK_KIB))
}

new_disk $((2 * ${#FLAGS[@]} * SECTORS * 512))
lay_out
hog=$(memory_hog) || ktap_exit_fail_msg "cannot make memory short"
defer kill "$hog"

usage=()
for ((round = 0; round < ROUNDS; round++)); do
	driver=${ours[round % ${#ours[@]}]}
	check "round $((round + 1)), $driver" one_round $((round + 1)) "$driver"
	((ROUNDS == 1)) || usage+=("$(kernel_kib)")
done
((ROUNDS < 3)) || check "memory stays flat" flat
finish
