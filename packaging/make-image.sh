# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154 # rebuild-initramfs sets $work
#
# Make a new image with the tool that made the old one.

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
