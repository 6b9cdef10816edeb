# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# What every selftest shares: cases, clean-up, and loading the module.

# shellcheck source=/dev/null
. ../kselftest/ktap_helpers.sh

export LC_ALL=C PATH=$PWD:$PATH:/usr/sbin:/sbin
set -o pipefail
shopt -s inherit_errexit lastpipe

readonly SYSFS=/sys/module/xts_aesni
wanted=" $* "
deferred=()

# defer COMMAND...: run it when this case or program ends, latest first.
defer() {
	deferred=("${*@Q}" "${deferred[@]}")
}

clean_up() {
	local status=$? command

	set +e
	trap - ERR
	trap '' INT TERM
	for command in "${deferred[@]}"; do
		eval "$command" || status=$KSFT_FAIL
	done
	exit "$status"
}

arm_clean_up() {
	deferred=()
	trap clean_up EXIT
	trap 'exit 130' INT TERM
}

fail() {
	echo "# $*" >&2
	exit "$KSFT_FAIL"
}

skip() {
	echo "$*" >"$work/skip"
	exit "$KSFT_SKIP"
}

skip_all() {
	ktap_skip_all "$*"
	exit "$KSFT_SKIP"
}

# check NAME COMMAND...: one case, which fails at the first command that does.
# A program given arguments runs only the cases whose NAME starts with such a word.
check() {
	local name=$1 status

	shift
	[[ $wanted == "  " || $wanted == *" ${name%%[ :,]*} "* ]] || return 0
	(
		arm_clean_up
		trap 'echo "# ${BASH_SOURCE##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
		set -eE
		"$@"
	)
	status=$?
	if [ "$status" = 0 ]; then
		ktap_test_pass "$name"
	elif [ -e "$work/skip" ]; then
		ktap_test_skip "$name ($(<"$work/skip"))"
		rm "$work/skip"
	else
		ktap_test_fail "$name"
	fi
}

finish() {
	[ "$KTAP_TESTNO" -gt 1 ] || ktap_exit_fail_msg "no case ran"
	ktap_set_plan $((KTAP_TESTNO - 1))
	ktap_finished
}

# same WHAT ACTUAL EXPECTED
same() {
	[ "$2" = "$3" ] || fail "$1: got '$2', expected '$3'"
}

# refuses PATTERN COMMAND...: the command must fail, and say so in these words.
refuses() {
	local pattern=$1 output

	shift
	if output=$("$@" 2>&1); then
		fail "$* succeeded"
	fi
	[[ $output =~ $pattern ]] || fail "$*: expected '$pattern' in '$output'"
}

need() {
	local program

	for program; do
		command -v "$program" >/dev/null || skip_all "needs $program"
	done
}

# scripts/vm sets this variable.
need_guest() {
	[ "$XTS_AESNI_GUEST" ] || skip_all "would disturb this machine: use selftests/run-in-vm"
}

cpu_has() {
	local flag

	for flag; do
		[[ "$cpu_flags " == *" $flag "* ]] || return 1
	done
}

# Sets $ours to our drivers, best first, and $best and $stock to the best of
# ours and of the kernel's.  Offload engines, at 1000 and up, are left out.
find_drivers() {
	local rank name

	declare -gA priority=()
	ours=() best='' stock=''
	through --list | while read -r rank name; do
		priority[$name]=$rank
		if [[ $name == xts_aesni_* ]]; then
			ours+=("$name")
		elif [ "$rank" -lt 1000 ]; then
			stock=${stock:-$name}
		fi
	done
	best=${ours[0]}
}

module_file() {
	echo "${XTS_AESNI_KO:-$(modinfo -n xts_aesni)}"
}

# insert [PARAMETER...]
insert() {
	if [ "$XTS_AESNI_KO" ]; then
		insmod "$XTS_AESNI_KO" "$@"
	else
		modprobe --first-time xts_aesni "$@"
	fi
}

# The kernel tests a new driver in the background, and holds its module meanwhile.
wait_until_idle() {
	local users tries

	for ((tries = 0; tries < 600; tries++)); do
		read -r users <"/sys/module/$1/refcnt"
		[ "$users" = 0 ] && return
		sleep 0.2
	done
	echo "# $1 is still in use" >&2
	return 1
}

load() {
	insert && settle
}

load_with_priority() {
	insert "priority=$1" && settle
}

settle() {
	wait_until_idle xts_aesni && find_drivers
}

unload() {
	[ -d $SYSFS ] || return 0
	wait_until_idle xts_aesni
	rmmod xts_aesni && find_drivers
}

# Have the kernel set up its own xts(aes), which it would not do once ours is there.
load_stock() {
	if [ ! -d /sys/module/aesni_intel ] && modprobe -q --first-time aesni_intel; then
		wait_until_idle aesni_intel
	fi
	find_drivers
	[ "$stock" ] || { af_alg --probe && find_drivers; }
}

need_module_file() {
	cpu_has aes || skip_all "the CPU has no AES-NI"
	[ -e "$(module_file)" ] || skip_all "install xts_aesni, or set XTS_AESNI_KO to its full path"
}

# Ours and stock both registered.  A module that was loaded already is left alone.
need_loaded() {
	load_stock
	[ "$stock" ] || skip_all "no stock driver to compare with"
	[ ! -d $SYSFS ] || return 0
	need_module_file
	defer unload
	# On a real machine, volumes that are opened meanwhile should get stock.
	if [ "$XTS_AESNI_GUEST" ]; then load; else load_with_priority 50; fi ||
		ktap_exit_fail_msg "xts_aesni does not load"
}

# For programs that load the module themselves.  An idle one is put back afterwards.
need_unloaded() {
	need_module_file
	if [ -d $SYSFS ]; then
		[ "$(<$SYSFS/refcnt)" = 0 ] || skip_all "xts_aesni is in use, so it cannot be unloaded"
		defer load_with_priority "$(<$SYSFS/parameters/priority)"
		unload
	fi
	defer unload
}

# log_of COMMAND...: run it, and leave in $log what the kernel said meanwhile.
log_of() {
	local mark="selftests: mark $BASHPID.$SRANDOM"

	echo "$mark" >/dev/kmsg
	"$@"
	log=$(dmesg)
	log=${log##*"$mark"}
}

ktap_print_header
[ $EUID = 0 ] || skip_all "needs root"
[[ ! $XTS_AESNI_KO || ! -d $SYSFS ]] ||
	skip_all "XTS_AESNI_KO is set, but another xts_aesni is loaded: unload it first"
arm_clean_up
work=$(mktemp -d -t xts_aesni.XXXXXX) || ktap_exit_fail_msg "no scratch directory"
defer rm -rf --one-file-system "$work"
cpu_flags=$(grep -m1 '^flags' /proc/cpuinfo)
