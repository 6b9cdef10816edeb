# SPDX-License-Identifier: GPL-2.0-only
"""Keep keys out of swap and core dumps, and learn how much memory can be had without harm."""

import re
import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import files, output
from .libc import Call, syscall

MCL_CURRENT_AND_FUTURE = 3
PR_SET_DUMPABLE = 4

MEMINFO = Path("/proc/meminfo")
SWAPS = Path("/proc/swaps")
OWN_GROUP = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
AGES = ("active", "inactive")  # of the page cache, which the kernel can drop


@contextmanager
def guarded() -> Iterator[None]:
    """For a verb that holds a key.  Locking also keeps our code off a disk that is suspended."""
    syscall(Call.PRCTL, PR_SET_DUMPABLE, 0)
    _set_soft_limit(resource.RLIMIT_CORE, 0)  # for the programs that we run
    with suppress(ValueError):  # each volume's header keeps a few files open
        _set_soft_limit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1])

    # Under a limit, locking would work now and fail an allocation later.  Root has no limit.
    unlimited = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] == resource.RLIM_INFINITY
    before = _set_soft_limit(resource.RLIMIT_MEMLOCK, resource.RLIM_INFINITY if unlimited else 0)
    try:
        syscall(Call.MLOCKALL, MCL_CURRENT_AND_FUTURE)
    except OSError:
        if "\n" in files.text(SWAPS):
            output.note("cannot keep keys out of swap: that needs root, with CAP_IPC_LOCK")
    finally:
        if not unlimited:
            _set_soft_limit(resource.RLIMIT_MEMLOCK, before)
    try:
        yield
    finally:
        syscall(Call.MUNLOCKALL)


def _set_soft_limit(kind: int, limit: int) -> int:
    before, hard = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit, hard))
    return before


def available() -> int:
    """Bytes that we can take before the kernel kills a process, here or in our control group."""
    rooms = [_field(MEMINFO, "MemAvailable:") << 10]
    if own := re.search(r"^0::/(.*)", files.text(OWN_GROUP), re.MULTILINE):
        for name in (Path(own[1]), *Path(own[1]).parents):
            group = GROUPS / name
            if (limit := files.text(group / "memory.max")).isdecimal():
                cache = sum(_field(group / "memory.stat", f"{age}_file") for age in AGES)
                rooms.append(int(limit) - int(files.text(group / "memory.current")) + cache)
    return max(0, min(rooms))


def _field(path: Path, name: str) -> int:
    return sum(map(int, re.findall(rf"^{name} +(\d+)", files.text(path), re.MULTILINE)))
