# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # rebuild-initramfs sets $work
#
# Make a new image with the tool that made the old one, and compare the two.

# What an initramfs needs in order to reach the root.  If the old one has such a
# file, so must the new: it may have been made with other options, or by a
# system that could see other disks.
vital='init|crypttab|(systemd-)?cryptsetup|libcryptsetup-token-[a-z0-9-]+|clevis|dropbear|'
vital+='[^ /]+\.key|crypto_keyfile\.bin|lvm|mdadm|dm-crypt\.ko|(GenuineIntel|AuthenticAMD)\.bin'

# The command that makes an initramfs like the one listed in $1.
initramfs_maker() {
	if [[ $1 = *lib/dracut/* ]] && has dracut; then
		[[ $1 = *lib/dracut/hostonly-* ]] && echo dracut --hostonly || echo dracut --no-hostonly
	else
		basename -a "$(command -v mkinitramfs mkinitcpio dracut | head -n1)" | grep .
	fi
}

# uki_maker RELEASE IMAGE
uki_maker() {
	if [[ ${2##*/} = linux-$1* ]] || grep -qsrE '^\s*uki_generator\s*=\s*"?dracut' \
		/{etc,usr/lib}/kernel/install.conf{,.d}; then
		has dracut && echo dracut
	else
		[[ ${2##*/} = *-"$1"[.+]* ]] && has ukify && echo ukify
	fi
}

# make_initramfs RELEASE MAKER...: leave it in $work/MAKER, once for all that kernel's images.
make_initramfs() {
	local release=$1 out="$work/${*:2}"
	shift

	[ ! -e "$out" ] || return 0
	case $1 in
	mkinitramfs) "$@" -o "$out.part" "$release" ;;
	mkinitcpio) "$@" -k "$release" -g "$out.part" ;;
	dracut) NO_POST_UPDATE_HOOKS=1 "$@" --quiet --force --no-uefi "$out.part" "$release" ;;
	esac >&2 && mv "$out.part" "$out"
}

# make_image RELEASE OLD LISTING NEW
make_image() {
	local release=$1 old=$2 new=$4 maker vmlinuz config options=()

	maker=$(initramfs_maker "$3")
	# shellcheck disable=SC2086 # a maker may have an option
	if ! is_uki "$old"; then
		make_initramfs "$release" $maker && ln "$work/$maker" "$new"
	elif ! vmlinuz=$(vmlinuz_of "$release"); then
		say "Linux $release has no vmlinuz"
		return 1
	elif [ "$(uki_maker "$release" "$old")" = dracut ]; then
		NO_POST_UPDATE_HOOKS=1 $maker --quiet --uefi --kernel-image "$vmlinuz" "$new" "$release" >&2 &&
			chmod go= "$new"
	else
		# As kernel-install would, but with the old image's command line.
		for config in /{usr/lib,usr/local/lib,run,etc}/kernel/uki.conf; do
			[ ! -e "$config" ] || options=(--config "$config")
		done
		! section "$old" .cmdline "$work/cmdline" ||
			options+=(--cmdline " $(tr -d '\0' <"$work/cmdline")")
		make_initramfs "$release" $maker && ukify build "${options[@]}" --uname "$release" \
			--linux "$vmlinuz" --initrd "$work/$maker" --output "$new" >/dev/null &&
			chmod go= "$new"
	fi
}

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
