# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # tests/boot/run sets the variables
#
# What `tune --apply` does to the root lasts across a boot, and can be undone after it.

scenario() {
	fresh trixie
	install_packages
	make_advised_image
	make_disk
	boot "$linux" max "$NO_SYSTEMD" root_has_no_flags data_is_written root_is_tuned root_has_flags
	boot "$linux" max "$NO_SYSTEMD" root_has_flags root_is_on_ours data_is_whole tuning_is_undone
}

root_has_flags() {
	[[ $(dmsetup table root) = *" no_read_workqueue no_write_workqueue"* ]]
}

root_has_no_flags() {
	local table

	table=$(dmsetup table root)
	[[ $table != *workqueue* ]]
}

# An emulated CPU never gets a recommendation.  With no fio here, it cannot measure again.
root_is_tuned() {
	local status=0

	xts-aesni tune / --apply --flags no_read_workqueue,no_write_workqueue \
		--key-file /root/passphrase >/run/output || status=$?
	[ $status = 3 ]
	grep '^Applied: set no_read_workqueue, set no_write_workqueue' /run/output
}

tuning_is_undone() {
	xts-aesni tune / --undo --key-file /root/passphrase
	root_has_no_flags
	cryptsetup luksDump /dev/vda | grep "^Flags:.*(no flags)"
}
