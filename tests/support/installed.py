# SPDX-License-Identifier: GPL-2.0-only
"""A stand-in system for the install scripts: folders mounted over /boot, /etc and the like.

What reads images and headers is real.  What is slow, or needs a kernel, is a few lines of shell.
"""

import os
import subprocess

from support import TOP

RELEASE = "6.12.1-amd64"
MOUNTS = ["boot", "etc", "sys", "var", "usr/src", "usr/lib/modules"]
STAND_INS = {
    "modinfo": 'ls "/lib/modules/$2/updates/$5.ko"',
    "modprobe": 'cat "$2.versions"',
    "blkid": "ls -d /var/disks/*",
    "rmmod": "true",
    "dmsetup": "true",
    "mokutil": "cat /var/mokutil",
    # pack OUTPUT RELEASE: /var/tree, and the module if the kernel has it.
    "pack": """
        tree=$(mktemp -d) && cp -a /var/tree/. $tree && cd $tree && date +%N >made
        [ -e /var/omit ] || cp -a "/lib/modules/$2/updates" . 2>/dev/null
        find . | cpio --quiet -o -H newc | gzip >"$1"; rm -r $tree""",
    "mkinitramfs": 'pack "$2" "$3"',
    "dkms": """
        echo "$1 $7" >>/var/dkms.log
        tree=/var/lib/dkms/$3/$5
        case $1 in
        --version) cat /var/dkms.version 2>/dev/null ;;
        add) mkdir -p $tree ;;
        install) mkdir -p $tree/$7/x86_64 && echo code >/lib/modules/$7/updates/xts_aesni.ko ;;
        unbuild) rm -r $tree/$7 /lib/modules/$7/updates/xts_aesni.ko ;;
        remove) rm -r $tree /lib/modules/*/updates/xts_aesni.ko ;;
        status) [ -d $tree/$7 ] && echo "$3: installed" ;;
        esac""",
}


class System:
    def __init__(self, root):
        self.root = root
        for folder in [*MOUNTS, "var/tmp", "var/disks", "sys/class/tpm/tpm0"]:
            (root / folder).mkdir(parents=True, exist_ok=True)
        make = ["make", "-s", "-C", TOP / "packaging", "files-dkms", f"DESTDIR={root}"]
        subprocess.run(make, check=True)
        for name, text in STAND_INS.items():
            self.program(f"bin/{name}", text)
        self.write("etc/os-release", "ID=debian\n")
        self.write("etc/machine-id", "1234\n")
        for name in "init", "etc/crypttab", "usr/sbin/cryptsetup":
            self.write(f"var/tree/{name}", "text")
        self.add_kernel(RELEASE)

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, text):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_text(text)

    def program(self, path, text):
        self.write(path, f"#!/bin/sh\n{text}\n")
        (self / path).chmod(0o755)

    def add_kernel(self, release):
        for name in "kernel/a.ko", "updates/other", "build/Makefile", "build/Module.symvers":
            self.write(f"usr/lib/modules/{release}/{name}", "text")

    def add_module(self):
        self.write(f"usr/lib/modules/{RELEASE}/updates/xts_aesni.ko", "code")

    def add_image(self, path=f"boot/initrd.img-{RELEASE}"):
        """One that the machine has booted from since."""
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        self.run(f"pack /{path} {RELEASE}")
        os.utime(self / path, (0, 0))
        return self / path

    def turn_secure_boot_on(self):
        self.write("sys/firmware/efi/efivars/SecureBoot-8be4df61", "\6\0\0\0\1")

    def run(self, command, status=0):
        """What a shell command prints, on both streams."""
        mounts = "".join(f"mount --bind {self.root}/{name} /{name} && " for name in MOUNTS)
        path = f"{self.root}/bin:{self.root}/usr/lib/xts-aesni:{os.environ['PATH']}"
        result = subprocess.run(
            ["unshare", "--mount", "--propagation=unchanged", "bash", "-c"]
            + [f"{mounts}true || exit 99\n{command}"],
            env={**os.environ, "PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == status, result.stdout
        return result.stdout

    def findings(self):
        """The result, detail and remedy of each image, as doctor gets them."""
        return [line.split("\t")[1:] for line in self.run("rebuild-initramfs --check").splitlines()]
