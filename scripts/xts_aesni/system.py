# SPDX-License-Identifier: GPL-2.0-only
"""What verbs need from the machine: root, and other programs."""

import os
import shutil
import subprocess
from collections.abc import Sequence

from . import output, signals
from .errors import Error, Unavailable

# The Debian package of each program whose name does not give it away.
PACKAGES = {
    "blkid": "util-linux",
    "blockdev": "util-linux",
    "cryptsetup": "cryptsetup-bin",
    "insmod": "kmod",
    "findmnt": "util-linux",
    "modinfo": "kmod",
    "modprobe": "kmod",
    "rmmod": "kmod",
    "unshare": "util-linux",
}


def require_root() -> None:
    if os.geteuid() != 0:
        raise Error("this needs root: run it with sudo")


def find(program: str) -> str:
    """The program's path.  `su` and cron leave sbin off root's PATH, so look there too."""
    path = shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))
    if path is None:
        package = PACKAGES.get(program, program)
        raise Unavailable(f"{program} is missing: install the package {package}")
    return path


def run(
    program: str, *args: str, stdin: str = "", check: bool = True, pass_fds: Sequence[int] = ()
) -> subprocess.CompletedProcess[str]:
    """Run a program in the C locale and capture its output.  Pass secrets in `stdin` only."""
    result = subprocess.run(
        [find(program), *args],
        input=stdin,
        pass_fds=pass_fds,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env={**os.environ, "LC_ALL": "C"},
        check=False,
    )
    if check and result.returncode != 0:
        raise Error(f"{program} failed: {complaint(result)}")
    return result


def complaint(result: subprocess.CompletedProcess[str]) -> str:
    """Why a program failed, on one line."""
    return " ".join(result.stderr.split()) or f"exit status {result.returncode}"


def unload(module: str) -> None:
    """Unload a module that we loaded.  Failing to is worth a note, but spoils no result."""
    with signals.uninterrupted():
        result = run("rmmod", module, check=False)
    if result.returncode != 0:
        output.note(f"{module} stays loaded ({complaint(result)}): run `sudo rmmod {module}`")
