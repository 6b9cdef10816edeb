#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A request never allocates: it may be the write that has to free the memory.
#
# tier: test 6.12
# vm: 5.10 6.1 6.12 7.3

# shellcheck source=selftests/volume.sh
. ./volume.sh

readonly TRACING=/sys/kernel/tracing
readonly TRACE=$TRACING/instances/$NAME

need_guest
[ -d $TRACING/instances ] || skip_all "needs tracefs"
need_loaded

# trace TASK COMMAND...: record the stack of each allocation that TASK makes meanwhile.
trace() {
	local event

	mkdir "$TRACE"
	defer rmdir "$TRACE"
	echo 8192 >"$TRACE/buffer_size_kb"
	echo 1 >"$TRACE/options/stacktrace"
	for event in kmem/{kmalloc,kmem_cache_alloc,mm_page_alloc} percpu/percpu_alloc_percpu; do
		# The flags leave out interrupts that merely land on the task.
		echo "comm ~ \"$1*\" && !(common_flags & 0x18)" >"$TRACE/events/$event/filter"
		echo 1 >"$TRACE/events/$event/enable"
	done
	"${@:2}"
	echo 0 >"$TRACE/tracing_on"
	cp "$TRACE/trace" "$work/trace"
}

# The driver allocates only as it loads, so dm-crypt stands in for it.
set_up() {
	new_disk 1M
	trace dmsetup plain_open "$best"
	grep -qF '[dm_crypt]' "$work/trace"
}

write_and_read() {
	write_data 0
	check_data 0
}

requests() {
	new_disk 1M
	plain_open "$best"
	trace kworker write_and_read
	grep -q kcryptd_crypt "$work/trace"
	! grep -m1 -B8 xts_aesni "$work/trace" || fail "a request allocated"
}

check "tracing names a module that allocates" set_up
check "requests allocate nothing" requests
finish
