#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A file system on LUKS, written with our driver and read with stock, and the reverse.
#
# tier: test
# vm: 5.10 6.1 6.12 7.3

# shellcheck source=selftests/volume.sh
. ./volume.sh

need mke2fs e2fsck
need_loaded

# file_system LUKSFORMAT-OPTION...
file_system() {
	new_disk 4M
	luks_format --cipher aes-xts-plain64 "$@"

	luks_open "$best"
	mke2fs -q -t ext4 -b 4096 -O ^has_journal "$VOLUME"
	mount_on "$VOLUME"
	cp "$work/data" "$work/mnt/by-ours"
	unmount
	close

	luks_open "$stock"
	mount_on "$VOLUME"
	cmp "$work/data" "$work/mnt/by-ours"
	cp "$work/data" "$work/mnt/by-stock"
	unmount
	close

	luks_open "$best"
	e2fsck -fn "$VOLUME" &>"$work/fsck" || fail "$(<"$work/fsck")"
	mount_on "$VOLUME"
	cmp "$work/data" "$work/mnt/by-stock"
}

# LUKS1 has no other sector size.
check "LUKS1, 512-byte sectors, 256-bit key" file_system --type luks1 --key-size 256
check "LUKS2, 512-byte sectors, 512-bit key" \
	file_system "${SMALL_LUKS2[@]}" --sector-size 512 --key-size 512
check "LUKS2, 4096-byte sectors, 512-bit key" \
	file_system "${SMALL_LUKS2[@]}" --sector-size 4096 --key-size 512
finish
