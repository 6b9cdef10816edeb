#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# CPUs come and go, and with them the per-CPU guess at the next sector's tweak.
#
# vm: 6.1 6.12 7.3 --cpus 2

# shellcheck source=selftests/volume.sh
. ./volume.sh

readonly ONLINE=/sys/devices/system/cpu/cpu1/online
readonly INLINE=(no_read_workqueue no_write_workqueue)

need_guest
[ -e $ONLINE ] || skip_all "needs a second CPU that can go offline"
need_loaded

# Linux 6.12's scheduler can warn when a CPU goes down with its fair server running.
readonly FAIR_SERVER=/sys/kernel/debug/sched/fair_server/cpu1/runtime
[[ $(</proc/sys/kernel/osrelease) != 6.12.* ]] || echo 0 >$FAIR_SERVER

cpu1() {
	echo "$1" >$ONLINE
}

# write_sector N: on CPU 1, from the same place in $work/data.
write_sector() {
	taskset -c 1 dd if="$work/data" of="$VOLUME" bs=512 skip="$1" seek="$1" count=1 \
		oflag=direct status=none
}

# stock_reads_sector N KEY
stock_reads_sector() {
	close
	plain_table "$2" | through "$stock" dmsetup create "$NAME"
	cmp --ignore-initial $(($1 * 512)) --bytes 512 "$VOLUME" "$work/data"
}

keep_busy() {
	until [ -e "$work/stop" ]; do
		write_data 0
		check_data 0
	done
}

during_io() {
	new_disk 1M
	plain_open "$best"
	defer cpu1 1
	keep_busy &
	defer wait
	defer touch "$work/stop"
	for _ in {1..5}; do
		cpu1 0
		write_data 1
		cpu1 1
		check_data 1
	done
	touch "$work/stop"
	wait $!
	close

	plain_open "$stock"
	check_data 0
	check_data 1
}

opened_while_offline() {
	new_disk 1M
	defer cpu1 1
	cpu1 0
	plain_open "$best" "${INLINE[@]}"
	cpu1 1
	write_sector 0
	write_sector 1
	stock_reads_sector 1 "$KEY"
}

# CPU 1 goes down holding sector 1's tweak under the old key.
rekeyed_while_offline() {
	local new_key=${KEY:64}${KEY:0:64}

	new_disk 1M
	plain_open "$best" "${INLINE[@]}"
	write_sector 0
	defer cpu1 1
	cpu1 0
	dmsetup suspend "$NAME"
	dmsetup message "$NAME" 0 key set "$new_key"
	dmsetup resume "$NAME"
	cpu1 1
	write_sector 1
	stock_reads_sector 1 "$new_key"
}

check "during I/O" during_io
check "opened while a CPU is offline" opened_while_offline
check "rekeyed while a CPU is offline" rekeyed_while_offline
finish
