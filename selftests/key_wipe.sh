#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# None of a volume's expanded round keys is left in the guest's memory once the
# volume is suspended or closed.  The test itself holds the raw key, so that is
# not searched for.  KUnit checks the prepared tweaks.
#
# tier: test 7.3
# vm: 6.1 6.12 7.3

# shellcheck source=selftests/volume.sh
. ./volume.sh

need_guest
[ -r /proc/kcore ] || skip_all "needs /proc/kcore"
need_loaded

# The search must succeed now, for its finding nothing later to count.
in_use() {
	local found

	write_data 0
	check_data 0
	found=$(key_search "$work/key")
	for kind in encryption decryption tweak; do
		[[ $found == *$kind* ]] || fail "the search misses the $kind keys of an open volume"
	done
}

gone() {
	local found

	found=$(key_search "$work/key")
	same "left in memory" "$found" ""
}

wiped() {
	head -c 64 /dev/urandom >"$work/key"
	new_disk 2M
	luks_format "${SMALL_LUKS2[@]}" --sector-size 512 --key-size 512 --volume-key-file "$work/key"
	luks_open "$best"
	in_use
	cryptsetup "$1" "$NAME"
	gone
}

check "luksSuspend leaves no round key" wiped luksSuspend
check "close leaves no round key" wiped close
finish
