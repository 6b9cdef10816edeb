# SPDX-License-Identifier: GPL-2.0-only
"""A stand-in system for the install scripts: folders mounted over /etc, /sys and the like.

What is slow, or needs a kernel, is a few lines of shell.
"""

import subprocess

from support import TOP

RELEASE = "6.12.1-amd64"
MOUNTS = ["etc", "sys", "var", "usr/src", "usr/lib/modules"]
# The scripts find these and the stand-ins, and so no image maker of the toolbox's.
REAL = "basename cat cut date find grep head mkdir od paste realpath rm rmdir sed sort tail touch"
STAND_INS = {
    "modinfo": "cat /var/signer",
    "rmmod": "true",
    "uname": "cat /var/running 2>/dev/null",
    "dmsetup": "cat /var/tables",
    "mokutil": "cat /var/mokutil",
    "dkms": """
        echo "$1 $7 $try_sign_modules" >>/var/dkms.log
        tree=/var/lib/dkms/$3/$5
        case $1 in
        add) mkdir -p $tree ;;
        install) mkdir -p $tree/$7/x86_64/module ;;
        unbuild) rm -r $tree/$7 ;;
        remove) rm -r $tree ;;
        status) [ -d $tree/$7 ] && echo "$3: installed" || cat /var/status 2>/dev/null ;;
        esac""",
}


class System:
    def __init__(self, root):
        self.root = root
        for folder in MOUNTS:
            (root / folder).mkdir(parents=True, exist_ok=True)
        make = ["make", "-s", "-C", TOP / "packaging", "files-dkms", f"DESTDIR={root}"]
        subprocess.run(make, check=True)
        setup = self / "usr/lib/xts-aesni/setup"
        setup.write_text(setup.read_text().replace(":/usr/sbin:/sbin", ""))
        for name, text in STAND_INS.items():
            self.program(name, text)
        for name in REAL.split():
            (self / "bin" / name).symlink_to(f"/usr/bin/{name}")
        self.write("var/signer", "DKMS module signing key\n")
        self.add_kernel(RELEASE)

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, text=""):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_text(text)

    def program(self, name, text):
        self.write(f"bin/{name}", f"#!/bin/sh\n{text}\n")
        (self / "bin" / name).chmod(0o755)

    def add_kernel(self, release):
        for name in "kernel/a.ko", "build/Makefile", "build/Module.symvers":
            self.write(f"usr/lib/modules/{release}/{name}")

    def turn_secure_boot_on(self):
        self.write("sys/firmware/efi/efivars/SecureBoot-8be4df61", "\6\0\0\0\1")

    def setup(self, arguments, status=0):
        """What it prints, on both streams."""
        mounts = "".join(f"mount --bind {self.root}/{name} /{name} && " for name in MOUNTS)
        command = f"PATH={self.root}/bin {self.root}/usr/lib/xts-aesni/setup {arguments}"
        result = subprocess.run(
            ["unshare", "--mount", "--propagation=unchanged", "bash", "-c"]
            + [f"{mounts}true || exit 99\n{command}"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == status and "not found" not in result.stdout, result.stdout
        return result.stdout
