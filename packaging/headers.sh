# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Find and read LUKS headers, for the scripts that install the driver.  They
# cannot use the command's reader, which comes in another package.

# With its locks, cryptsetup would rewrite a damaged copy of the header.
luks() {
	cryptsetup --disable-locks "$@" 2>/dev/null </dev/null
}

# The path of a device as crypttab names it.
resolve() {
	local tag=${1%%=*} value=${1#*=}

	case $1 in
	UUID=* | LABEL=* | PARTUUID=* | PARTLABEL=*)
		findfs "$1" 2>/dev/null || echo "/dev/disk/by-${tag,,}/${value//\"/}"
		;;
	*) echo "$1" ;;
	esac
}

# option NAME OPTIONS: its value.
option() {
	[[ ,$2 =~ ,$1=([^,]*) ]] && echo "${BASH_REMATCH[1]}"
}

# A line for each volume in crypttab: its name, its options and its header's path.
crypttab() {
	local name device options

	[ -e /etc/crypttab ] || return 0
	tr -d '\r' </etc/crypttab | while read -r name device _ options _ || [ "$name" ]; do
		[[ $name = [!#]* ]] || continue
		echo "$name ${options:-none} $(resolve "$(option header "$options" || echo "$device")")"
	done
}

# The headers of attached devices, open or not, and the detached ones that crypttab names.
headers() {
	local header

	{
		blkid -c /dev/null -t TYPE=crypto_LUKS -o device 2>/dev/null
		crypttab | while read -r _ _ header; do
			! luks isLuks "$header" || echo "$header"
		done
	} | xargs -rd '\n' realpath | sort -u
}
