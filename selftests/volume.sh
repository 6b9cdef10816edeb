# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# Scratch volumes.  Each sits on a loop device over a file in $work, and goes
# when the case that made it ends.

# shellcheck source=selftests/lib.sh
. ./lib.sh

need cryptsetup dmsetup losetup
[ -d /sys/module/dm_crypt ] || modprobe -qa dm_crypt loop

readonly NAME=xts_aesni_test_$$
readonly VOLUME=/dev/mapper/$NAME
# A public key, for data that is thrown away: the bytes 0 to 63.
printf -v KEY %02x {0..63}
readonly KEY
readonly PASSPHRASE=(--key-file "$work/passphrase")
readonly QUICK_KDF=(--pbkdf pbkdf2 --pbkdf-force-iterations 1000)
# The default header is 16 MiB, all of which luksFormat writes.
readonly SMALL_LUKS2=(--type luks2 --luks2-keyslots-size 512k --offset 2048)

echo -n selftests >"$work/passphrase"
head -c 256K /dev/urandom >"$work/data"

# attach FILE [LOSETUP-OPTION...]: sets $disk.
attach() {
	disk=$(losetup --find --show "$@")
	defer losetup --detach "$disk"
	defer close
}

# new_disk SIZE: sets $disk.
new_disk() {
	local image=$work/disk.$SRANDOM

	fallocate --length "$1" "$image"
	defer rm "$image"
	attach "$image"
}

# The volume, and any that lie beneath or beside it.
close() {
	local device

	for device in "$VOLUME" "$VOLUME"_*; do
		[ ! -e "$device" ] || dmsetup remove --retry "${device##*/}" || return
	done
}

# luks_format OPTION...  All it prints is that the header is small.
luks_format() {
	cryptsetup luksFormat --batch-mode "${PASSPHRASE[@]}" "${QUICK_KDF[@]}" "$@" "$disk" >/dev/null
}

# luks_open DRIVER: fails unless that driver got the volume.
luks_open() {
	through "$1" cryptsetup open "${PASSPHRASE[@]}" "$disk" "$NAME"
}

# plain_table KEY [DM-CRYPT-OPTION...]: the first MiB of $disk, with no header.
plain_table() {
	echo "0 2048 crypt aes-xts-plain64 $1 0 $disk 0 ${2:+$(($# - 1)) ${*:2}}"
}

# plain_open [--as-is] DRIVER [DM-CRYPT-OPTION...]
plain_open() {
	local words=1

	[ "$1" != --as-is ] || words=2
	plain_table "$KEY" "${@:words+1}" | through "${@:1:words}" dmsetup create "$NAME"
}

# write_data SLOT, check_data SLOT: $work/data, in the volume's SLOTth 256 KiB.
write_data() {
	dd if="$work/data" of="$VOLUME" bs=256K seek="$1" oflag=direct conv=notrunc status=none
}

check_data() {
	dd if="$VOLUME" of="$work/slot$1" bs=256K skip="$1" count=1 iflag=direct status=none
	cmp "$work/slot$1" "$work/data"
}

# interchange OPEN DRIVER [ARG...]: DRIVER and stock each read what the other wrote.
interchange() {
	"$1" "$2" "${@:3}"
	write_data 0
	close

	"$1" "$stock" "${@:3}"
	check_data 0
	write_data 1
	close

	"$1" "$2" "${@:3}"
	check_data 1
	close
}

# mount_on DEVICE: at $work/mnt.
mount_on() {
	mkdir -p "$work/mnt"
	mount -t ext4 "$1" "$work/mnt"
	defer unmount
}

unmount() {
	[[ $(</proc/self/mounts) != *" $work/mnt "* ]] || umount "$work/mnt"
}
