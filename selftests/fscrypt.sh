#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# An encrypted ext4 directory.  Where fscrypt goes through blk-crypto, the
# kernel keeps its transforms until it reboots.  So this test pins the module,
# and stock reads the file's blocks through dm-crypt instead.
#
# vm: 6.1 6.12 7.3 --alone

# shellcheck source=selftests/volume.sh
. ./volume.sh

readonly UUID=0123456789abcdef0123456789abcdef
readonly FILE=$work/mnt/secret/data
# This policy has one key for the file system; the tweak is inode << 32 | block.
readonly IV_INO_LBLK_64=8

need_guest
need filefrag mke2fs openssl xfs_io
load_stock
[ -d $SYSFS ] || load || ktap_exit_fail_msg "xts_aesni does not load"

# HKDF's context: "fscrypt\0", 4 for that policy, 1 for AES-256-XTS, the UUID.
contents_key() {
	openssl kdf -keylen 64 -kdfopt digest:SHA512 -kdfopt "hexkey:$KEY" \
		-kdfopt "hexinfo:66736372797074000401$UUID" HKDF | tr -d ':\n'
}

# Prints the key's identifier.
add_key() {
	basenc --base16 -d <<<"${KEY^^}" | xfs_io -c add_enckey "$work/mnt" | grep -o '[0-9a-f]\{32\}'
}

file_contents() {
	local identifier inode block key

	new_disk 2M
	mke2fs -q -t ext4 -b 4096 -O encrypt,stable_inodes,^has_journal \
		-U "${UUID:0:8}-${UUID:8:4}-${UUID:12:4}-${UUID:16:4}-${UUID:20}" "$disk"
	mount_on "$disk"
	identifier=$(add_key)
	mkdir "${FILE%/*}"
	xfs_io -c "set_encpolicy -f $IV_INO_LBLK_64 $identifier" "${FILE%/*}"
	through "$best" dd if="$work/data" of="$FILE" bs=256K conv=fsync status=none
	inode=$(stat -c %i "$FILE")
	block=$(filefrag -e "$FILE" | awk '$1 == "0:" { print $4 + 0 }')
	unmount

	key=$(contents_key)
	through "$stock" dmsetup create "$NAME" <<<"0 512 crypt aes-xts-plain64 $key \
		$((inode << 32 << 3)) $disk $((block * 8)) 2 sector_size:4096 iv_large_sectors"
	check_data 0
	close

	mount_on "$disk"
	add_key >/dev/null
	cmp "$FILE" "$work/data"
}

check "stock decrypts a file that ours wrote, and so does ours" file_contents
finish
