# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Find the images that a kernel boots from, and look inside them.  An image is
# an initramfs, or a unified kernel image (UKI) that holds one.

PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C
shopt -s nullglob extglob

boot_partitions=(/efi /boot /boot/efi)

say() {
	echo "xts-aesni: $*" >&2
}

has() {
	command -v "$1" >/dev/null
}

# The installed kernels.  A removed one can leave its folder, but not its modules.
releases() {
	local dir

	for dir in /lib/modules/*/kernel; do
		basename "${dir%/kernel}"
	done
}

# Where kernel $1 has the driver, if it does.
module_of() {
	modinfo -k "$1" -F filename xts_aesni 2>/dev/null
}

# Arch names a kernel's files after its package.  The modules of the kernel that
# it replaced may be kept until the reboot, and those files are not that one's.
pkgbase_of() {
	local name

	name=$(cat "/lib/modules/$1/pkgbase" 2>/dev/null) || return
	[[ ! -e /boot/vmlinuz-$name ||
		$(kernel_sum "/boot/vmlinuz-$name") = "$(kernel_sum "/lib/modules/$1/vmlinuz")" ]] && echo "$name"
}

# kernel_sum VMLINUZ: the same once it is signed, which alters only the two ends.
kernel_sum() {
	tail -c +4097 "$1" 2>/dev/null | head -c 1M | cksum
}

vmlinuz_of() {
	local file

	for file in "/boot/vmlinuz-$1" "/lib/modules/$1/vmlinuz"; do
		[ ! -f "$file" ] || { echo "$file" && return; }
	done
	return 1
}

has_efi_variable() {
	local files=("/sys/firmware/efi/efivars/$1"-*)

	[ "${files[*]}" ]
}

secure_boot_is_on() {
	[[ $(od -An -tu1 /sys/firmware/efi/efivars/SecureBoot-* </dev/null 2>&1) = *' 1' ]]
}

# Version 248 or later: an older one would make our entries the default.
has_systemd_boot() {
	local loaders=({/efi,/boot,/boot/efi}/EFI/systemd/*.efi)

	[ "${loaders[*]}" ] && ! grep -qE 'LoaderInfo: systemd-boot 2([23][0-9]|4[0-7])\b' "${loaders[@]}"
}

# The names under which kernel-install(8) may file this system's kernels.  A
# boot partition can hold another system's too.
entry_tokens() {
	cat /etc/kernel/entry-token 2>/dev/null && return
	cat /etc/machine-id 2>/dev/null
	# shellcheck source=/dev/null
	(. /etc/os-release && echo "${IMAGE_ID-} ${ID-} Default")
}

# The images of kernel $1, each once.
images_of() {
	local release=$1 files pkgbase tokens machine dir token

	files=(/boot/{initrd.img-"$release",initramfs-"$release".img,initrd-"$release"})
	pkgbase=$(pkgbase_of "$release") && files+=("/boot/initramfs-$pkgbase.img")
	tokens=$(entry_tokens)
	machine=$(cat /etc/machine-id 2>/dev/null)
	for dir in "${boot_partitions[@]}"; do
		for token in $tokens; do
			files+=("$dir/$token/$release"/initrd{,.img-"$release"})
			# Counted boots add a suffix.
			files+=("$dir/EFI/Linux/$token-$release"?(++([0-9-])).efi)
			[ ! "$pkgbase" ] || files+=("$dir/EFI/Linux/$token-$pkgbase.efi")
		done
		files+=("$dir/EFI/Linux/linux-$release"?(-@(Default|"$machine")*).efi) # dracut's
	done
	realpath -eq -- "${files[@]}" | awk '!seen[$0]++'
}

is_uki() {
	[[ $1 = *.efi ]]
}

# dracut's uefi="yes" writes one under an initramfs's name.
is_misplaced_program() {
	! is_uki "$1" && [ "$(head -c2 "$1" | tr -d '\0')" = MZ ]
}

# section UKI NAME FILE
section() {
	objcopy -O binary --only-section="$2" "$1" "$3" 2>/dev/null && [ -s "$3" ]
}

# The size and path of each file in an initramfs that is not empty.
files_in_initramfs() {
	local lister listing

	! is_misplaced_program "$1" || return
	for lister in 'lsinitramfs -l' lsinitrd 'lsinitcpio -v'; do
		listing=$($lister "$1" 2>/dev/null) || continue
		awk '/^[-l][-r][-w]/ && $5 > 0 { sub(/^\.\//, "", $9); print $5, $9; found = 1 }
			END { exit !found }' <<<"$listing" && return
	done
	return 1
}

# The same for any image.  It fails if that is not the kind which its name promises.
files_in() (
	is_uki "$1" || { files_in_initramfs "$1"; exit; }
	initramfs=$(mktemp -p /var/tmp) || exit
	trap 'rm -f "$initramfs"' EXIT
	section "$1" .initrd "$initramfs" && files_in_initramfs "$initramfs"
)

# Whether the listing $1 has the driver.
holds_module() {
	[[ $1 = */xts_aesni.ko* ]]
}

# Who signed a UKI; nothing if it has no signature.
signers_of() {
	local offset size

	read -r _ _ offset size _ < <(objdump -p "$1" | grep 'Security Directory') || return
	((16#$size)) || return 0
	# Only the first signature is read, and the size stands for any others.
	echo "$size"
	tail -c +$((16#$offset + 9)) "$1" | openssl pkcs7 -inform DER -print_certs
}
