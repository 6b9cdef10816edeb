#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Every path against stock through AF_ALG, whose requests have many entries.
#
# tier: test 5.10 6.1 6.12 7.3
# vm: 5.10 6.1 6.12 7.3 6.12-rt

# shellcheck source=selftests/lib.sh
. ./lib.sh

need_loaded
af_alg --probe || skip_all "this kernel offers no xts(aes) through AF_ALG"

for driver in "${ours[@]}"; do
	check "$driver agrees with $stock" af_alg "$driver" "$stock"
done
finish
