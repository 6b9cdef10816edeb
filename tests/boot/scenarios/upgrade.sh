# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034,SC2154 # it shares variables with tests/boot/run
#
# From the packages of version 1.1.1, which rebuilt images, as the changelog says.

RELEASED=2e6d314

# shellcheck disable=SC2016 # the backticks are doctor's
doctor_finds_the_old_driver_and_its_remedy_works() {
	local command

	doctor_finds "^problem *loaded *version 1.1.1 of the driver is loaded"
	grep 'is older than the module' /run/output
	command=$(sed -n 's/.*remedy *run `\([^`]*rmmod[^`]*\)`.*/\1/p' /run/output)
	xts-aesni status --prometheus | grep 'outdated.* 1$'
	sh -ec "$(sed 's/sudo //g; s/--all/& --key-file \/root\/passphrase/g' <<<"$command")"
	root_is_on_ours
	loaded_version_is_the_installed
}

loaded_version_is_the_installed() {
	[ "$(cat /sys/module/xts_aesni/version)" = "$(modinfo -F version xts_aesni)" ]
}

install_released_packages() {
	mkdir -p "$work/files/released"
	git -C "$top" archive $RELEASED | tar -x -C "$work/files/released" &&
		among_files deb env -C released packaging/build-debs ../released-debs &&
		inside sh -c 'dpkg -i /mnt/released-debs/*.deb'
}

leftovers() {
	find "$root"/{boot,etc/kernel,etc/mkinitcpio.conf.d,usr/lib/{kernel,xts-aesni}} -name '*.previous' \
		-o -name '-*.conf' -o -name 'zz-xts-aesni' -o -name xts-aesni.conf -o -name 'way-back' | grep .
}

scenario() {
	local command

	fresh_uefi
	put_key_in_initramfs
	use_ukify
	step install_released_packages
	enrol /var/lib/dkms/mok.pub
	check "they left previous images and boot entries" leftovers

	install_packages
	command=$(grep -o 'sudo find .*' "$top/debian/changelog" | sed 's/^sudo //')
	check "what the changelog's command lists is deleted" inside sh -c "$command | xargs rm -v"
	check "nothing is left of the old version" fails leftovers
	make_disk
	boot_uefi "the old image" root_is_on_ours doctor_finds_the_old_driver_and_its_remedy_works

	make_advised_image
	boot_uefi "a new image" root_is_on_ours loaded_version_is_the_installed
	purge_packages
}
