# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# A root whose LUKS header was zeroed boots again after `key restore`, whether
# that ran in a rescue system or on the running root.

RESTORE=(xts-aesni key restore --key-file /root/passphrase --pbkdf pbkdf2 --pbkdf-force-iterations 1000)

data_digest() {
	tail -c +$((16 * 1024 * 1024 + 1)) "$work/files/disk" | cksum
}

scenario() {
	local before

	fresh trixie
	install_packages
	make_advised_image
	make_disk --sector-size 4096
	check "the key is exported" inside xts-aesni key export /mnt/disk -o /mnt/root.xml \
		--plain --key-file /root/passphrase
	before=$(data_digest)
	step dd if=/dev/zero of="$work/files/disk" bs=1M count=16 conv=notrunc
	check "the header is gone" fails inside cryptsetup isLuks /mnt/disk
	check "it is restored" inside "${RESTORE[@]}" /mnt/root.xml /mnt/disk
	check "the data is untouched" test "$(data_digest)" = "$before"

	boot "$linux" max "$NO_SYSTEMD uuid=$uuid" root_is_on_ours crypttab_would_find_it \
		data_is_written the_running_root_gets_its_header_back
	boot "$linux" max "$NO_SYSTEMD uuid=$uuid" crypttab_would_find_it data_is_whole
}

# init gets the kernel's unknown arguments as variables.
crypttab_would_find_it() {
	[ "/dev/disk/by-uuid/$uuid" -ef /dev/vda ]
}

the_running_root_gets_its_header_back() {
	cd /run || return
	xts-aesni key export / -o root.xml --plain --key-file /root/passphrase
	dd if=/dev/zero of=/dev/vda bs=1M count=16 conv=fsync
	if cryptsetup isLuks /dev/vda; then return 1; fi
	"${RESTORE[@]}" root.xml /dev/vda
}
