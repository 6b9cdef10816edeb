#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Lookahead finds pages under this kernel's own dm-crypt, and changes no byte.
#
# tier: test
# vm: 5.10 6.1 6.12 7.3 -- pages
# tier: test 6.12
# vm: 6.1 6.12 7.3 6.12-rt
# vm: kunit --append cryptomgr.noextratests=1

# shellcheck source=selftests/volume.sh
. ./volume.sh

# Other volumes would add to the counters.
need_guest
need_loaded

# counts FOUND COMMAND...: it must find so many next pages, and never miss.
counts() {
	local found missed

	found=$(<$SYSFS/parameters/lookahead_found) missed=$(<$SYSFS/parameters/lookahead_missed)
	"${@:2}"
	same "misses in $*" $(($(<$SYSFS/parameters/lookahead_missed) - missed)) 0
	found=$(($(<$SYSFS/parameters/lookahead_found) - found))
	# shellcheck disable=SC2053
	[[ $found == $1 ]] || fail "${*:2} found $found pages, not $1"
}

# 256 KiB is 64 pages, and each bio has a last one.
readonly MOST='@(5[6-9]|6[0-3])'

# pages [DM-CRYPT-OPTION...]
pages() {
	new_disk 1M
	plain_open "$best" "$@"
	counts "$MOST" write_data 0
	counts "$MOST" check_data 0
	counts 0 dd if="$VOLUME" of=/dev/null bs=4K count=4 iflag=direct status=none
	# The kernel keeps so short a vector on the stack, which is not looked at unless in RAM's map.
	counts '@(0|12)' dd if="$VOLUME" of=/dev/null bs=16K count=4 iflag=direct status=none
	close
	plain_open "$stock" "$@"
	check_data 0
}

turned_off() {
	new_disk 1M
	plain_open "$best"
	defer sh -c "echo 1 >$SYSFS/parameters/lookahead"
	echo 0 >$SYSFS/parameters/lookahead
	counts 0 write_data 0
	echo 1 >$SYSFS/parameters/lookahead
	counts "$MOST" check_data 0
}

# A mapping above cuts each bio into clones, which start and end inside pages.
split_and_cloned() {
	local above=${NAME}_above

	new_disk 1M
	plain_open "$best"
	printf '%s\n' "0 13 linear $VOLUME 0" "13 250 linear $VOLUME 13" "263 249 linear $VOLUME 263" |
		dmsetup create "$above"
	defer dmsetup remove --retry "$above"
	counts "$MOST" dd if="$work/data" of="/dev/mapper/$above" bs=256K oflag=direct status=none
	counts "$MOST" dd if="/dev/mapper/$above" of="$work/read" bs=256K iflag=direct status=none
	cmp "$work/read" "$work/data"
	check_data 0
}

# The page cache makes its own bios, with large folios where the kernel has them.
buffered() {
	new_disk 1M
	plain_open "$best"
	counts '*' dd if="$work/data" of="$VOLUME" bs=256K conv=notrunc,fsync status=none
	counts '[1-9]*' cmp --bytes 256K "$VOLUME" "$work/data"
	check_data 0
}

# These wrap dm-crypt's request in one of their own.
essiv() {
	new_disk 1M
	through "$best" dmsetup create "$NAME" <<<"0 2048 crypt aes-xts-essiv:sha256 $KEY 0 $disk 0"
	counts 0 write_data 0
	counts 0 check_data 0
}

integrity() {
	modprobe -q dm_integrity || skip "no dm-integrity"
	new_disk 3M
	luks_format "${SMALL_LUKS2[@]}" --sector-size 4096 --integrity hmac-sha256 --integrity-no-wipe
	luks_open "$best"
	counts 0 write_data 0
	counts 0 check_data 0
}

check "pages of 512-byte sectors" pages
check "inline, with 4096-byte sectors" pages sector_size:4096 no_read_workqueue no_write_workqueue
check "turned off while in use" turned_off
check "split and cloned bios" split_and_cloned
check "buffered I/O" buffered
check "ESSIV" essiv
check "integrity" integrity
finish
