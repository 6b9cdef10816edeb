#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# A path that computes wrongly must keep the module out, and be named for it.
#
# tier: test
# vm: 7.3 -- decryption
# vm: 6.1 6.12 7.3

# shellcheck source=selftests/volume.sh
. ./volume.sh

need_guest
need objdump perl
need_unloaded
load_stock
load || ktap_exit_fail_msg "the unaltered module does not load"
drivers=("${ours[@]}")
unload

# break_function SYMBOL FILE: turn its last AES rounds into ordinary ones.  The
# two kinds differ in the lowest bit of the opcode.
break_function() {
	objdump --disassemble="$1" --file-offsets --insn-width=15 "$2" | perl -ne '
		BEGIN { open($module, "+<", shift) or die $! }
		$bias = hex($2) - hex($1) if /^(\w+) <.*File Offset: 0x(\w+)\):/;
		next unless /^ *(\w+):\t((?:66 (?:4. )?0f 38|c4 .. ..|62 .. .. ..) )(d[df]).*\tv?aes/;
		seek($module, $bias + hex($1) + length($2) / 3, 0);
		print $module chr(hex($3) ^ 1);
		$count++;
		END { close($module); $count or die "no last round to alter\n" }' "$2"
}

# refused DRIVER FUNCTION
refused() {
	cp "$(module_file)" "$work/xts_aesni.ko"
	break_function "xts_aesni_$2_${1#xts_aesni_}" "$work/xts_aesni.ko"

	new_disk 1M
	plain_open --as-is "$stock"
	write_data 0
	defer unload
	log_of refuses "could not insert" modprobe "$work/xts_aesni.ko"
	[[ $log == *"$1 "* ]] || fail "the log does not name $1: $log"
	find_drivers
	same "our drivers" "${ours[*]}" ""

	close
	plain_open --as-is "$stock"
	check_data 0
}

for driver in "${drivers[@]}"; do
	check "encryption wrong in $driver" refused "$driver" encrypt
	check "decryption wrong in $driver" refused "$driver" decrypt
	check "tweaks wrong in $driver" refused "$driver" tweaks
done
finish
