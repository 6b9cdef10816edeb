#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A process keeps its vector registers while the driver runs in its system
# calls, and in interrupts that land on it.
#
# tier: test 6.1
# vm: 6.1 6.12 7.3 6.12-rt

# shellcheck source=selftests/volume.sh
. ./volume.sh

need_loaded

intact() {
	new_disk 1M
	# With no workqueue, the driver borrows the registers of whoever is running.
	plain_open "$1" no_read_workqueue no_write_workqueue
	vector_registers "$VOLUME"
}

for driver in "${ours[@]}"; do
	check "$driver leaves them intact" intact "$driver"
done
finish
