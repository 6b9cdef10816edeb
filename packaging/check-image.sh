# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # rebuild-initramfs sets $work
#
# Whether a new image can take the old one's place.

# What an initramfs needs in order to reach the root.  If the old one has such a
# file, so must the new: it may have been made with other options, or by a
# system that could see other disks.
vital='init|crypttab|(systemd-)?cryptsetup|libcryptsetup-token-[a-z0-9-]+|clevis|dropbear|'
vital+='[^ /]+\.key|crypto_keyfile\.bin|lvm|mdadm|dm-crypt\.ko|(GenuineIntel|AuthenticAMD)\.bin'

vital_files() {
	grep -oE "[ /]($vital)(\.(so|xz|gz|zst))?$" <<<"$1" | sed -E 's/^.//; s/\.(xz|gz|zst)$//' | sort -u
}

crypttab_size() {
	awk '$2 ~ /\/crypttab$/ { size += $1 } END { print size + 0 }' <<<"$1"
}

section_names() {
	objdump -h "$1" | awk '$1 ~ /^[0-9]+$/ { print $2 }' | sort -u
}

# The words of a UKI's section.  dracut can add ours to the command line.
words_in() {
	section "$1" "$2" "$work/section" || return 0
	tr -s '\0[:space:]' '\n' <"$work/section" | grep -vxF -e '' -e rd.driver.pre=xts_aesni
}

# flaw RELEASE OLD LISTING NEW: say why NEW cannot take OLD's place, or fail if it can.
flaw() {
	local old=$2 new=$4 files lost name was now

	if ! files=$(files_in "$new"); then
		is_uki "$old" && echo "is not a unified kernel image" || echo "is not an initramfs"
		return
	fi
	lost=$(comm -23 <(vital_files "$3"$'\n1 init') <(vital_files "$files") | xargs)
	[ ! "$lost" ] || { echo "lacks $lost" && return; }
	(($(crypttab_size "$files") >= $(crypttab_size "$3"))) ||
		{ echo "has a shorter crypttab, and may have lost a volume" && return; }
	if module_of "$1" >/dev/null; then
		holds_module "$files" || { echo "lacks the module" && return; }
	else
		! holds_module "$files" || { echo "still holds the module" && return; }
	fi

	is_uki "$old" || return
	lost=$(comm -23 <(section_names "$old") <(section_names "$new") | xargs)
	[ ! "$lost" ] || { echo "lacks the section $lost" && return; }
	for name in .cmdline .pcrpkey; do
		[ "$(words_in "$old" $name)" = "$(words_in "$new" $name)" ] ||
			{ echo "has another $name section" && return; }
	done
	was=$(signers_of "$old") && now=$(signers_of "$new") && [ "$was" = "$now" ] && return 1
	echo "is not signed as the old one is"
}
