#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Load and unload the module while transforms come and go.
#
# vm: 6.1 6.12 7.3

# shellcheck source=selftests/lib.sh
. ./lib.sh

need_guest
need_unloaded
load_stock

check "100 loads and unloads" reload "$(module_file)" 100
finish
