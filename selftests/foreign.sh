#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Volumes that other software made.  They are cryptsetup's test images.
#
# tier: test
# vm: 6.12 -- LUKS1 TrueCrypt
# vm: 6.1 6.12 7.3

# shellcheck source=selftests/volume.sh
. ./volume.sh

archive=foreign-volumes.tar.xz
[ -e "$archive" ] || skip_all "has no volumes: build with make selftests"
need blkid xz
need_loaded
tar -xSf "$archive" -C "$work" || ktap_exit_fail_msg "cannot unpack $archive"

# opens IMAGE UUID PASSPHRASE CRYPTSETUP-OPTION...
opens() {
	attach "$work/$1" --read-only
	through "$best" cryptsetup open --readonly "${@:4}" "$disk" "$NAME" <<<"$3"
	same UUID "$(blkid -p -s UUID -o value "$VOLUME")" "$2"

	# A copy of the table spares a second key derivation.
	dmsetup table --showkeys "$NAME" | through "$stock" dmsetup create --readonly "${NAME}_stock"
	cmp --bytes 1M "$VOLUME" "${VOLUME}_stock"
}

check LUKS1 opens luks1-images/luks1_aes-xts-plain64-sha256.img DEAD-BABE "" \
	--key-file "$work/luks1-images/keyfile1"
check TrueCrypt opens tcrypt-images/tc_5-sha512-xts-aes DEAD-BABE aaaaaaaaaaaa \
	--type tcrypt --hash sha512 --cipher aes --disable-veracrypt
check VeraCrypt opens tcrypt-images/vc_1-sha512-xts-aes DEAD-BABE aaaaaaaaaaaa \
	--type tcrypt --hash sha512 --cipher aes --veracrypt
check BitLocker opens bitlk-images/bitlk-aes-xts-128-4k.img 64C2E8D4C2E8AC0C anaconda \
	--type bitlk
finish
