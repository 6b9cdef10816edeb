# SPDX-License-Identifier: GPL-2.0-only
#
# `make rpm` fills in the version.  The files are those of `make install`.

# The command runs on whichever Python is installed, so ship no byte code.
%global __brp_python_bytecompile %{nil}
%global setup_script /usr/lib/xts-aesni/setup

Name:           xts-aesni
Version:        @VERSION@
Release:        1%{?dist}
Summary:        XTS-AES driver for disk encryption on x86-64
License:        GPL-2.0-only
Source0:        %{name}-%{version}.tar.gz
BuildArch:      noarch
BuildRequires:  make python3 scdoc

%description
xts_aesni is a Linux module that provides xts(aes) in AES-NI and VAES assembly.

%package dkms
Summary:        XTS-AES driver for disk encryption on x86-64 (DKMS)
Requires:       device-mapper dkms >= 2.8.4 kmod
Requires(post): dkms
Requires(preun): dkms
Recommends:     openssl %{name}-tools

%description dkms
dm-crypt and fscrypt use xts_aesni in place of the kernel's own driver, with no
change to the data on disk.  This package builds the module for each installed
kernel.  It changes no boot image, but each new image will hold the module.

%package tools
Summary:        Inspect, measure and validate the xts_aesni driver
Requires:       binutils cryptsetup python3 >= 3.9 python3-cryptography python3-rich
Requires:       %{name}-dkms = %{version}
Requires(post): %{name}-dkms
Requires(preun): %{name}-dkms
Suggests:       fio python3-jinja2 python3-matplotlib

%description tools
The xts-aesni command shows which driver each encrypted volume uses, moves open
volumes between drivers, checks the installation and measures speed.

%prep
%setup -q

%build

%install
for part in dkms tools; do
	make -C packaging files-$part DESTDIR="$PWD/$part" ZSH_FUNCTIONS=site-functions
	(cd $part && find . ! -type d -o -path '*xts[-_]aesni*') | while read -r path; do
		case $path in
		./etc/*) echo "%%config(noreplace) ${path#.}" ;;
		./usr/share/man/*) echo "${path#.}*" ;;
		*) [ -d "$part/$path" ] && echo "%%dir ${path#.}" || echo "${path#.}" ;;
		esac
	done >$part.files
	cp -a $part/. %{buildroot}
done

# A failed build is reported and no more.  `add` takes the place of any older version.
%post dkms
%{setup_script} add xts-aesni || :

# This fails, and so keeps the package, only while an open volume names the driver.
%preun dkms
[ "$1" != 0 ] || %{setup_script} uninstall

# Nothing else tells us of headers that come after their kernel.
%transfiletriggerin dkms -- /usr/src/kernels
for release in $(cut -d/ -f5 | sort -u); do
	%{setup_script} kernel "$release" </dev/null || :
done

%post tools
%{setup_script} add xts-aesni-bench || :

%preun tools
[ "$1" != 0 ] || %{setup_script} remove xts-aesni-bench || :

%postun tools
[ "$1" != 0 ] || rm -rf /var/lib/xts-aesni

%files dkms -f dkms.files
%license COPYING
%doc docs/install.md

%files tools -f tools.files
%doc docs/*

%changelog
