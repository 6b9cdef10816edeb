# SPDX-License-Identifier: GPL-2.0-only
"""What verbs need from the machine: root, its command line, and other programs."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from . import files, output
from .errors import Error, Unavailable

# The Debian package of each program whose name does not give it away.
PACKAGES = {
    "ceph": "ceph-common",
    "cryptsetup": "cryptsetup-bin",
    **dict.fromkeys(("blkid", "findmnt", "unshare"), "util-linux"),
    **dict.fromkeys(("insmod", "modinfo", "modprobe", "rmmod"), "kmod"),
}
CMDLINE = Path("/proc/cmdline")


def require_root() -> None:
    if os.geteuid() != 0:
        raise Error("this needs root: run it with sudo")


def kernel_parameters() -> list[str]:
    return files.text(CMDLINE).replace('"', "").split()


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
    process = subprocess.Popen(
        [find(program), *args],
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        pass_fds=pass_fds,
        encoding="utf-8",
        errors="surrogateescape",
        env={**os.environ, "LC_ALL": "C"},
    )
    try:
        said = process.communicate(stdin)
    finally:
        process.kill()  # and wait no longer: on a stalled disk, it outlasts even that
    result = subprocess.CompletedProcess(program, process.returncode, *said)
    if check and result.returncode != 0:
        raise Error(f"{program} failed: {complaint(result)}")
    return result


def detach(script: Path, *args: str, **streams: Any) -> subprocess.Popen[Any]:
    """Start a Python script that may outlast us.  It has no key or terminal of ours."""
    streams = {"stdin": DEVNULL, "stdout": DEVNULL, "stderr": DEVNULL} | streams
    command = [sys.executable, "-I", "-S", str(script.absolute()), *args]
    return subprocess.Popen(command, cwd="/", start_new_session=True, **streams)


def complaint(result: subprocess.CompletedProcess[str]) -> str:
    """Why a program failed, on one line."""
    return " ".join(result.stderr.split()) or f"exit status {result.returncode}"


def unload(module: str) -> None:
    """One that we loaded.  Failing to is worth a note, but spoils no result."""
    for _ in range(50):  # after a kill, its users take a moment to go
        if not Path("/sys/module", module).exists() or not run("rmmod", module, check=False).stderr:
            return
        time.sleep(0.1)
    output.note(f"{module} stays loaded: run `sudo rmmod {module}`")
