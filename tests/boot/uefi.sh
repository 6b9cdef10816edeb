# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with its callers
#
# A machine with Secure Boot, Microsoft's keys, and shim.  The folder /boot/efi
# of the system under test becomes its EFI system partition.

OWNER=2f0c7a52-1d0e-4c6b-8f3a-5b1e9d7c4a60 # any GUID will do

# unpack PACKAGE FILE DESTINATION: one file of a package that waits in apt's cache.
unpack() {
	dpkg-deb --fsys-tarfile "$base/var/cache/apt/archives/$1"_*.deb | tar -xO ".$2" >"$3"
}

# What the packages' scripts would see on that machine.
pretend_secure_boot() {
	local variables=$root/sys/firmware/efi/efivars

	mkdir -p "$variables"
	printf '\6\0\0\0\1' >"$variables/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
	touch "$variables/MokListRT-605dab50-e046-4300-abb6-3dd810dd8b23"
}

fresh_uefi() {
	fresh trixie
	esp=$root/boot/efi
	rm -f "$work"/files/{disk,tpm2-*}
	step among_files boot,uefi cp /usr/share/OVMF/OVMF_VARS_4M.ms.fd variables
	# kernel-install writes paths from the mount point.
	mount --mkdir -t tmpfs esp "$esp"
	mkdir -p "$esp/EFI/BOOT"
	step unpack shim-signed /usr/lib/shim/shimx64.efi.signed "$esp/EFI/BOOT/BOOTX64.EFI"

	pretend_secure_boot
	mkdir -p "$root/dev/disk/by-uuid"
	ln -s /mnt/disk "$root/dev/disk/by-uuid/$uuid"
}

# enrol CERTIFICATE: what MokManager does once mokutil has asked it to.
enrol() {
	step inside openssl x509 -in "$1" -out /mnt/certificate
	step among_files boot,uefi virt-fw-vars --inplace variables --add-mok $OWNER certificate
}

# use_grub RELEASE ARGUMENTS: have Debian's signed GRUB start that kernel, as it is now.
use_grub() {
	step unpack grub-efi-amd64-signed /usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed \
		"$esp/EFI/BOOT/grubx64.efi"
	mkdir -p "$esp/EFI/debian"
	step cp "$root/boot/vmlinuz-$1" "$esp/vmlinuz"
	step cp "$root/boot/initrd.img-$1" "$esp/initrd"
	printf '%s\n' "linux /vmlinuz $(command_line "$2")" 'initrd /initrd' boot >"$esp/EFI/debian/grub.cfg"
}

# The root is to be unlocked by the TPM, once a guest has bound it.
use_tpm() {
	step among_files boot,uefi swtpm_setup --tpm2 --tpmstate . --pcr-banks sha256 --config /dev/null
	echo 'add_dracutmodules+=" systemd-cryptsetup tpm2-tss "' >"$root/etc/dracut.conf.d/tpm.conf"
	mkdir -p "$root/sys/class/tpm/tpm0"
	use_dracut
	make_disk
	echo "root UUID=$uuid none tpm2-device=auto" >"$root/etc/crypttab"
	TPM=rd.luks.options=tpm2-device=auto
}

# So that nobody need type, whichever tool makes it.
put_key_in_initramfs() {
	key_file=/root.key
	cp "$root/root/passphrase" "$root$key_file"
	echo "install_items+=' $key_file '" >"$root/etc/dracut.conf.d/key.conf"
	printf '%s\n' '#!/bin/sh' "[ \"\$1\" = prereqs ] || cp $key_file \"\$DESTDIR\"" |
		install /dev/stdin "$root/etc/initramfs-tools/hooks/key"
}

# With a key of the owner's, /etc/kernel/owner.{key,pem}, to sign images.
use_systemd_boot() {
	step inside systemd-machine-id-setup
	step apt_get install systemd-boot
	# Only now, or the package would put its loader in shim's place.
	environment=(SYSTEMD_ESP_PATH=/boot/efi SYSTEMD_RELAX_ESP_CHECKS=1)
	mkdir -p "$esp"/{EFI/{systemd,Linux},loader/entries}
	tee "$esp/EFI/BOOT/grubx64.efi" <"$root/usr/lib/systemd/boot/efi/systemd-bootx64.efi.signed" \
		>"$esp/EFI/systemd/systemd-bootx64.efi"
	step inside openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=owner \
		-keyout /etc/kernel/owner.key -out /etc/kernel/owner.pem
	enrol /etc/kernel/owner.pem
}

# With UKIs that kernel-install has ukify make, and sign with the owner's key.
use_ukify() {
	use_systemd_boot
	command_line "$NO_SYSTEMD" >"$root/etc/kernel/cmdline"
	printf '%s\n' layout=uki BOOT_ROOT=/boot/efi >"$root/etc/kernel/install.conf"
	printf '%s\n' '[UKI]' SecureBootPrivateKey=/etc/kernel/owner.key \
		SecureBootCertificate=/etc/kernel/owner.pem >"$root/etc/kernel/uki.conf"
	step inside update-initramfs -u
}

# The LUKS header stays, with what guests have bound in it.
remake_disk() {
	[ ! -e "$work/files/disk" ] || head -c 16M "$work/files/disk" >"$work/header"
	make_disk
	[ ! -e "$work/header" ] || dd if="$work/header" of="$work/files/disk" conv=notrunc status=none
	rm -f "$work/header"
}

start_firmware() {
	rm -f "$work/files/esp"
	truncate -s 500M "$work/files/esp"
	step inside sh -ec 'echo "2048,1000000,U" | sfdisk -q --label gpt /mnt/esp
		mkfs.fat -F 32 --offset 2048 /mnt/esp 500000
		mcopy -s -i /mnt/esp@@1M /boot/efi/* ::'
	"$top/scripts/toolbox" uefi true
	qemu "$@"
}

# boot_uefi TITLE [OPTION VALUE] CHECK...: with nobody at the keyboard, but for an option of qemu.py's.
boot_uefi() {
	local title=$1 options=()
	shift

	[[ $1 != --* ]] || { options=("$1" "$2") && shift 2; }
	start_firmware "secure_boot_is_on $*" "${options[@]}"
	report_checks "$title" secure_boot_is_on "$@"
}
