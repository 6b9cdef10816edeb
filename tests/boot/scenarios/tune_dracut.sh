# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# The line that `tune` prints for the kernel's command line does what it should at the next boot.

scenario() {
	fresh trixie
	use_dracut
	install_packages
	make_advised_image
	make_disk

	boot "$linux" max "$NO_SYSTEMD rd.luks.options=$uuid=discard,no-read-workqueue" flag_is_cleared
	boot "$linux" max "$NO_SYSTEMD $(printed)" root_has_no_flags root_has_discards

	# Options for all volumes stay, and the root's own line overrides them.
	boot "$linux" max "$NO_SYSTEMD rd.luks.options=no-read-workqueue" flag_is_cleared
	boot "$linux" max "$NO_SYSTEMD rd.luks.options=no-read-workqueue $(printed)" root_has_no_flags
}

printed() {
	sed -n 's/^  \(rd\.luks\.options=[!-~]*\).*/\1/p' "$work/console"
}

root_has_no_flags() {
	local table

	table=$(dmsetup table root)
	[[ $table != *workqueue* ]]
}

root_has_discards() {
	[[ $(dmsetup table root) = *" allow_discards"* ]]
}

# With no fio here, it cannot measure again.
flag_is_cleared() {
	local status=0

	[[ $(dmsetup table root) = *" no_read_workqueue"* ]]
	xts-aesni tune / --apply --flags none --key-file /root/passphrase >/run/output || status=$?
	[ $status = 3 ]
	root_has_no_flags
}
