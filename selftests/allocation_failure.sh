#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Fail allocations in turn, while registering and while setting up a transform.
#
# vm: kunit --memory 320 --timeout 1200 --append cryptomgr.noextratests=1

# shellcheck source=selftests/volume.sh
. ./volume.sh

readonly DEBUG=/sys/kernel/debug
readonly PRINTK=/proc/sys/kernel/printk
readonly NO_TESTS=/sys/module/cryptomgr/parameters/notests

need_guest
[ -e /proc/self/fail-nth ] || skip_all "needs a kernel with fault injection"
need_unloaded
load_stock

for allocator in failslab fail_page_alloc; do
	echo 0 >$DEBUG/$allocator/verbose
	echo N >$DEBUG/$allocator/ignore-gfp-wait
done
echo 0 >$DEBUG/fail_page_alloc/min-order

set_to() {
	echo "$2" >"$1"
}

at_load() {
	# The module loader reports its own failed allocations, with a stack dump.
	# Errors still reach the console, and a real warning still taints.
	defer set_to $PRINTK "$(<$PRINTK)"
	set_to $PRINTK 4
	# Fuzzing every path after each load that succeeds would take far too long.
	defer set_to $NO_TESTS N
	set_to $NO_TESTS Y

	# Ours come from this cache.  The loader makes hundreds from others.
	defer set_to $DEBUG/failslab/cache-filter N
	set_to $DEBUG/failslab/cache-filter Y
	set_to /sys/kernel/slab/kmalloc-512/failslab 1
	defer set_to $DEBUG/fail_page_alloc/min-order 0
	set_to $DEBUG/fail_page_alloc/min-order 20

	fail_nth load "$(module_file)"
	find_drivers
	same "drivers left" "${ours[*]}" ""
}

at_set_up() {
	defer unload
	load
	fail_nth transform
}

still_works() {
	defer unload
	load
	new_disk 1M
	interchange plain_open "$best"
}

check "loading fails cleanly, or goes on without a path" at_load
check "set-up fails cleanly or gives the right bytes" at_set_up
check "afterwards the driver works" still_works
finish
