# SPDX-License-Identifier: GPL-2.0-only
"""Block devices of our own to measure, which last only while we hold them open.

Only their descriptors are used, as a name could come to mean somebody's real volume.
"""

import mmap
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import memory, signals, system
from ..errors import Error
from ..files import MIB
from ..kernel import loop


@contextmanager
def in_ram(mib: int) -> Iterator[int]:
    if mib * MIB > memory.available() // 2:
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
def on(folder: Path, mib: int) -> Iterator[int]:
    """A loop device on a new file, which has no name."""
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            os.posix_fallocate(file.fileno(), 0, mib * MIB)
        except OSError as error:
            raise Error(f"{folder} lacks {mib} MiB ({error.strerror}): lower --size") from error
        with loop.attached(file.fileno(), read_only=False, direct=True) as device:
            yield device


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
