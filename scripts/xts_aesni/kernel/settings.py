# SPDX-License-Identifier: GPL-2.0-only
"""What an owner can set on a volume, and a reload resets.

The kernel works out the queue's limits and read-ahead afresh, and dm-crypt makes new workqueues
and a new thread for writes.  We list no settings: any that can be written is carried over.
"""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from .. import output
from .blocks import DEVICES, Block

WORKQUEUES = Path("/sys/devices/virtual/workqueue")  # dm-crypt's are there from Linux 6.10

Values = dict[str, str]


def read(folder: Path) -> Values:
    found = {}
    for path in folder.glob("*"):
        with suppress(OSError):
            mode = path.lstat().st_mode
            if stat.S_ISREG(mode) and mode & stat.S_IWUSR and path.name != "uevent":
                found[path.name] = path.read_text().strip()
    return found


def write(folder: Path, values: Values) -> None:
    # Read-ahead goes last, as a change to any limit resets it.
    for name in sorted(values, key=lambda name: name == "read_ahead_kb"):
        path = folder / name
        try:
            if path.read_text().strip() != values[name]:
                path.write_text(values[name])
        except FileNotFoundError:
            pass
        except OSError as error:
            output.note(f"cannot set {path} back to {values[name]}: {error.strerror}")


def of_queue(block: Block) -> Values:
    return read(DEVICES / block.name / "queue")


def restore_queue(name: str, instance: str, values: Values) -> None:
    if Block(name).instance == instance:
        write(DEVICES / name / "queue", values)


def confined(block: Block) -> bool:
    """Whether its encryption has a CPU mask or a nice, which a per-CPU workqueue cannot have."""
    return any(
        bin(int(values["cpumask"].replace(",", ""), 16)).count("1") < (os.cpu_count() or 1)
        or values["nice"] not in ("0", "-20")
        for values in map(read, _workqueues(block, "kcryptd"))
        if "cpumask" in values
    )


class Workers:
    """Those of a volume's live table.  They can hand over before the next table goes live."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.queues = {kind: _workqueues(block, kind) for kind in ("kcryptd", "kcryptd_io")}
        self.threads = _threads(block)

    def hand_over(self, toggled: Collection[str]) -> None:
        """`toggled` are the flags that change.  Their own effect is not the owner's setting."""
        theirs = {"same_cpu_crypt": ("max_active",), "high_priority": ("nice",)}
        passed_over = [name for flag in toggled for name in theirs.get(flag, ())]
        successors = Workers(self.block)
        for kind, queues in self.queues.items():
            for old, new in zip(queues, (q for q in successors.queues[kind] if q not in queues)):
                write(new, {k: v for k, v in read(old).items() if k not in passed_over})
        for was, now in zip(self.threads, (t for t in successors.threads if t not in self.threads)):
            with suppress(OSError):  # it was closed meanwhile, or we lack CAP_SYS_NICE
                os.sched_setaffinity(now, os.sched_getaffinity(was))
                os.sched_setscheduler(now, os.sched_getscheduler(was), os.sched_getparam(was))
                if "nice" not in passed_over:
                    os.setpriority(os.PRIO_PROCESS, now, os.getpriority(os.PRIO_PROCESS, was))


def _workqueues(block: Block, kind: str) -> list[Path]:
    found = WORKQUEUES.glob(f"{kind}-{block.attribute('dev')}-*")
    return sorted(found, key=lambda path: int(path.name.rpartition("-")[2]))


def _threads(block: Block) -> list[int]:
    name, found = f"dmcrypt_write/{block.attribute('dev')}\n".encode(), []
    for process in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{process}/comm", "rb", 0) as comm:
            if comm.read(64) == name:
                found.append(int(process))
    return sorted(found)
