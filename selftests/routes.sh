#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The less common ways in which dm-crypt and cryptsetup reach xts(aes).
#
# tier: test 6.12
# vm: 5.10 6.1 6.12 7.3

# shellcheck source=selftests/volume.sh
. ./volume.sh

need_loaded

# mapping CIPHER KEY FIRST-IV [DM-CRYPT-OPTION...]
mapping() {
	new_disk 1M
	interchange open_table "$best" "0 2048 crypt $1 $2 $3 $disk 0 ${4:+$(($# - 3)) ${*:4}}"
}

open_table() {
	through "$1" dmsetup create "$NAME" <<<"$2"
}

# luks2 LUKSFORMAT-OPTION...
luks2() {
	new_disk 3M
	luks_format "${SMALL_LUKS2[@]}" "$@"
	interchange luks_open "$best"
}

# OpenSSL has no XTS with 192-bit halves, so this keyslot too comes to the kernel.
key_384() {
	luks2 --key-size 384 --keyslot-cipher aes-xts-plain64 --keyslot-key-size 384
}

integrity() {
	modprobe -q dm_integrity || skip "no dm-integrity"
	luks2 --sector-size 4096 --integrity hmac-sha256 --integrity-no-wipe
}

suspend_and_resume() {
	new_disk 2M
	luks_format "${SMALL_LUKS2[@]}" --sector-size 512
	luks_open "$best"
	write_data 0
	cryptsetup luksSuspend "$NAME"
	cryptsetup luksResume "${PASSPHRASE[@]}" "$NAME"
	check_data 0
	write_data 1
	close

	luks_open "$stock"
	check_data 1
}

# The volume is open on stock, so ours gains a user only if it gets the new key.
reencrypt() {
	new_disk 2M
	luks_format --type luks2 --luks2-keyslots-size 1m --offset 3072 --sector-size 512
	luks_open "$stock"
	write_data 0
	cp "$disk" "$work/before"
	through "$best" cryptsetup reencrypt --batch-mode "${PASSPHRASE[@]}" "${QUICK_KDF[@]}" \
		--active-name "$NAME" --hotzone-size 256k
	refuses differ cmp --ignore-initial 1536K --bytes 16 "$disk" "$work/before"
	check_data 0
	write_data 1
	close

	luks_open "$stock"
	check_data 0
	check_data 1
}

check "plain64, across sector 2^32" mapping aes-xts-plain64 "$KEY" $((2 ** 32 - 100))
check "plain64, across sector 2^64" mapping aes-xts-plain64 "$KEY" "$(printf %u -100)"
check "plain64, consecutive 4096-byte sectors" \
	mapping aes-xts-plain64 "$KEY" 0 sector_size:4096 iv_large_sectors
check "ESSIV" mapping aes-xts-essiv:sha256 "$KEY" 0
check "equal key halves" mapping aes-xts-plain64 "${KEY:0:64}${KEY:0:64}" 0
check "384-bit key and keyslot" key_384
check "integrity" integrity
check "luksSuspend and luksResume" suspend_and_resume
check "reencrypt while open" reencrypt
finish
