# SPDX-License-Identifier: GPL-2.0-only
"""Block devices of our own to measure, which last only while we hold them open.

Each loop and dm-crypt device is marked for removal as soon as we have a descriptor, so the kernel
removes it even after SIGKILL.  From then on only the descriptor is used, never the name: a name
could come to mean somebody's real volume.
"""

import mmap
import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import output, signals, system
from ..errors import Error

MIB = 1 << 20
REMOVAL_SECONDS = 30


def _sysfs(device: int) -> Path:
    number = os.fstat(device).st_rdev
    return Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}")


@contextmanager
def ram_disk(mib: int) -> Iterator[int]:
    available = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    if available and mib * 1024 > int(available[1]) // 2:
        raise Error(f"{mib} MiB is over half of the free memory: lower --size, or use --dir")

    with ExitStack() as stack:
        with signals.uninterrupted():
            options = ("rd_nr=1", f"rd_size={mib * 1024}")
            result = system.run("modprobe", "--first-time", "brd", *options, check=False)
            if result.returncode != 0 and Path("/sys/module/brd").exists():
                raise Error(
                    "RAM disks exist already, and may hold data: use --dir, "
                    "or if they hold none, run `sudo rmmod brd`"
                )
            if result.returncode != 0:
                raise Error(f"there is no RAM disk ({system.complaint(result)}): use --dir")
            stack.callback(system.unload, "brd")
            device = os.open("/dev/ram0", os.O_RDONLY)
            stack.callback(os.close, device)
        yield device


@contextmanager
def file_disk(folder: Path, mib: int) -> Iterator[int]:
    """A loop device on a new file, which has no name by the time that it is written to."""
    with ExitStack() as stack:
        with (
            signals.uninterrupted(),
            tempfile.NamedTemporaryFile(dir=folder, prefix="xts-aesni-report-") as file,
        ):
            try:
                os.posix_fallocate(file.fileno(), 0, mib * MIB)
            except OSError as error:
                raise Error(
                    f"cannot put {mib} MiB in {folder} ({error.strerror}): lower --size"
                ) from error
            options = ("--find", "--show", "--direct-io=on", "--sector-size=512")
            name = system.run("losetup", *options, file.name).stdout.strip()
            try:
                device = os.open(name, os.O_RDONLY)
                stack.callback(os.close, device)
            finally:
                system.run("losetup", "--detach", name)
        yield device


def bypasses_cache(loop_device: int) -> bool:
    return (_sysfs(loop_device) / "loop/dio").read_text().strip() == "1"


def fill(device: int, mib: int) -> None:
    """Reading what was never written costs nothing, and the first write costs extra."""
    with (
        open(os.open(f"/proc/self/fd/{device}", os.O_WRONLY | os.O_DIRECT), "wb", 0) as disk,
        mmap.mmap(-1, MIB) as block,  # aligned, as O_DIRECT needs
    ):
        block.write(os.urandom(MIB))
        for _ in range(mib):
            disk.write(block)
        os.fsync(disk.fileno())


@contextmanager
def encrypted(backing: int, name: str, cipher: str, options: list[str]) -> Iterator[int]:
    """dm-crypt over all of the backing device, under a throwaway key."""
    name = f"xts-aesni-report-{os.getpid()}-{name}"
    sectors = int((_sysfs(backing) / "size").read_text())
    table = f"0 {sectors} crypt {cipher} {os.urandom(64).hex()} 0 {_sysfs(backing).name} 0"
    if options:
        table += f" {len(options)} {' '.join(options)}"

    with ExitStack() as stack:
        with signals.uninterrupted():
            system.run("dmsetup", "create", name, stdin=table)
            try:
                device = os.open(f"/dev/mapper/{name}", os.O_RDONLY)
                stack.callback(_release, device, name)
            finally:
                system.run("dmsetup", "remove", "--deferred", name)
        yield device


def _release(device: int, name: str) -> None:
    """Wait for the mapping to go, so that what lies under it can go too."""
    with signals.uninterrupted():
        entry = _sysfs(device)
        os.close(device)
        deadline = time.monotonic() + REMOVAL_SECONDS
        while entry.exists():
            if time.monotonic() > deadline:
                output.note(f"another program holds {name}: it goes when that closes it")
                return
            time.sleep(0.02)
