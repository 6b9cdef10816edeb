# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with its callers
#
# The steps that the scenarios share.

NO_AESNI_INTEL=module_blacklist=aesni_intel
# The root is open by the time that systemd would start, and it doubles a boot's cost.
NO_SYSTEMD=init=/root/guest

apt_get() {
	inside apt-get -qy -o APT::Install-Recommends=false -o Dpkg::Use-Pty=0 "$@"
}

# The less it includes, the sooner the guest is up.
use_dracut() {
	echo 'omit_dracutmodules+=" hwdb kernel-modules-extra lunmask nvdimm overlay-root' \
		'qemu resume shutdown systemd-battery-check systemd-pcrphase terminfo virtfs virtiofs "' \
		>"$root/etc/dracut.conf.d/small.conf"
	step apt_get install dracut
}

boot_files() {
	find "$root/boot" -printf '%p %y %C@\n' -type f -exec sha256sum {} \; | sort
}

# untouched DESCRIPTION COMMAND...: check it, and that it changes nothing in /boot or on the ESP.
untouched() {
	boot_files >"$work/boot-files"
	check "$1" logged "${@:2}"
	check "/boot and the ESP are as they were" diff "$work/boot-files" <(boot_files)
}

# install_packages [dkms]: both, or that one alone.  If they are there, this is an upgrade.
install_packages() {
	[ -d "$work/files/deb" ] ||
		step "$top/scripts/toolbox" deb packaging/build-package deb "/cache/roots/${work##*/}/files/deb"
	# shellcheck disable=SC2046
	untouched "the packages install" apt_get install --reinstall \
		$(cd "$work/files" && printf '/mnt/%s\n' deb/xts-aesni-"${1-}"*.deb)
}

# Run what the last command that `logged` ran has printed for it.
make_advised_image() {
	local command

	command=$(sed -nE 's/.*(one now|boot image), run: sudo //p' "$work/output" | tail -n1)
	check "the advised command runs: $command" inside sh -c "${command:-false}"
}

# The repository holds the checkout as it stands, committed or not.
clone() {
	mkdir "$root/srv/origin"
	tar -C "$top" -c --exclude=.git --exclude=./build . | tar -C "$root/srv/origin" -x --no-same-owner
	inside sh -c 'cd /srv/origin && git init -q && git add -A &&
		git -c user.name=test -c user.email=test@localhost commit -qm test &&
		git clone -q file:///srv/origin /srv/clone'
}

install_from_git() {
	step clone
	untouched "make install succeeds" inside make -C /srv/clone install
}

# refuses TARGET
refuses() {
	local output

	! output=$(inside make -C /srv/clone "$1" 2>&1) && grep 'apt purge' <<<"$output"
}

fails() {
	"$@"
	[ $? = 1 ]
}

# initramfs_count RELEASE PATTERN COUNT: that many files match, in an image that can open a volume.
initramfs_count() {
	local listing lister=lsinitramfs

	[ ! -e "$root/usr/bin/dracut" ] || lister=lsinitrd
	listing=$(inside $lister "/boot/initrd.img-$1") && [[ $listing = *dm-crypt.ko* ]] &&
		[ "$(grep -c "/.*$2" <<<"$listing")" = "$3" ]
}

# says TEXT...: the last command that `logged` ran has printed each.
says() {
	local text

	for text; do
		grep -F -- "$text" "$work/output" || return
	done
}

logged() {
	"$@" 2>&1 | tee "$work/output"
}

purge_packages() {
	mkdir -p "$root/var/lib/xts-aesni/tune"
	untouched "the packages purge" apt_get purge xts-aesni-dkms
	check "nothing is left" nothing_is_left
}

# Name it in $new.
upgrade_kernel() {
	check "a new kernel installs" apt_get install "$(second image)" "$(second headers)"
	new=$(second image | cut -d- -f3-)
}

kernel_changes_under_its_name() {
	local config=$root/usr/src/linux-headers-$linux/.config

	echo '# another build' >>"$config"
	untouched "the headers' hook runs" inside /etc/kernel/header_postinst.d/dkms-xts-aesni "$linux"
	check "it builds the module again" \
		test "$root/lib/modules/$linux"/updates/dkms/xts_aesni.ko* -nt "$config"
}

nothing_is_left() {
	local found

	found=$(find "$root" "$root/boot/"* -xdev -path "$root/srv" -prune -o -iname '*xts[-_]aesni*' -print) &&
		! grep . <<<"$found"
}

others_hooks_are_unaltered() {
	local changes

	changes=$(inside dpkg --verify dkms initramfs-tools) && [ -z "$changes" ] &&
		[ -x "$root/etc/kernel/postinst.d/dkms" ]
}

# doctor_says TEXT...
doctor_says() {
	logged inside xts-aesni doctor
	says "$@"
}

# break_source NAME
break_source() {
	sed -i '1i #error planted by the test' "$root/usr/src/$1"-[0-9]*/*.c
}

repair_source() {
	sed -i 1d "$root/usr/src/$1"-[0-9]*/*.c
}

# second image|headers: the name of the second kernel's package, which waits in apt's cache.
second() {
	basename "$base"/var/cache/apt/archives/linux-"$1"-[0-9].[0-9]*.[0-9]*-cloud-amd64_*.deb | cut -d_ -f1
}

# With the driver's source uncompilable, add a second kernel, and name it in $new.
broken_build() {
	step break_source xts-aesni
	upgrade_kernel
	check "it has an initramfs, though the driver does not compile" initramfs_count "$new" xts_aesni.ko 0
	check "the compiler's error is logged" \
		grep 'planted by the test' "$root/var/log/xts-aesni/xts-aesni-$new.log"
	check "the first kernel keeps the driver" initramfs_count "$linux" xts_aesni.ko 1
	check "other packages' hooks are unaltered" others_hooks_are_unaltered
}
