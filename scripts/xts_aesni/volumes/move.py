# SPDX-License-Identifier: GPL-2.0-only
"""Move a volume to another driver, by loading its own table again, word for word.

So every flag stays, even one that we have never heard of.  `cryptsetup refresh` builds a new table
from the header instead, and suspends an --integrity volume in a step that a kill can outlast.

The device mapper has no lock for us to take, and one place for a table that waits to go live.  We
put ours there first.  A program that starts to change the volume after that replaces it, which we
can see.  One that started before is still in the kernel, or has finished, and we can see both.
"""

from __future__ import annotations

import hashlib
import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from .. import output, signals, system, volumes
from ..errors import Error, Exit
from ..kernel import drivers, mapper, module, netlink, reader, settings, waiting
from ..kernel.crypt_table import Segment
from ..kernel.journal import MACHINE
from . import Volume, health, probe

FIRST_READ = 64 << 10


def destination(wanted: str, dry_run: bool) -> str:
    """The driver that "ours", "stock" or a name stands for.  Loads our module if that takes it."""
    ours = wanted == "ours" or wanted.startswith(module.NAME)
    if ours and not module.LOADED.exists():
        if where := module.blacklisted():
            raise Error(f"{module.NAME} is blacklisted by {where}: take that out first")
        options = ["--dry-run"] if dry_run else []
        if (result := system.run("modprobe", *options, module.NAME, check=False)).returncode:
            raise Error(
                f"{module.NAME} is not loaded, and does not load ({system.complaint(result)}): "
                f"see `xts-aesni doctor`, or in a checkout run `sudo insmod {module.NAME}.ko`"
            )
        if dry_run:  # only the module knows its best path
            return module.NAME if wanted == "ours" else wanted
    if wanted in ("ours", "stock"):
        return (drivers.ours() if ours else drivers.stock()).name
    return drivers.named(wanted).name


def move(
    volume: Volume, driver: str, flags: Sequence[str] | None = None, dry_run: bool = False
) -> None:
    """With `flags`, change those too: see Volume.with_flags()."""
    table = volume.table if flags is None else volume.with_flags(flags)
    toggled = {*volume.main.flags} ^ {*replace(volume, table=table).main.flags}
    read_only = volume.read_only and _table_is_read_only(volume)
    _require_no_waiting_table(volume)
    health.prepare(volume)
    if "same_cpu_crypt" in toggled and settings.confined(volume.block):
        output.note(f"{volume.name}: with same_cpu_crypt, its workqueue has no cpumask or nice")
    with drivers.exclusive(), ExitStack() as stack:
        if dry_run:
            netlink.update(driver)  # changes no priority, but needs what changing one does
            return
        block = volume.block
        workers, queue = settings.Workers(block), settings.of_queue(block)
        restore = MACHINE.finally_(settings.restore_queue, block.name, block.instance, queue)
        stack.enter_context(restore)
        with signals.uninterrupted(), drivers.on_top(driver):
            # Last of all, as the load would replace another program's table.
            volume.require_unchanged()
            _require_no_waiting_table(volume)
            stack.enter_context(MACHINE.finally_(drop, volume.name, _outline(table)))
            mapper.load(volume.name, table, read_only)
        workers.hand_over(toggled)
        health.require_fit(volume)
        if _waiting_table(volume.name) != _outline(table):
            raise Error("another program changed it meanwhile: run this again")
        _swap(volume)
    volume.refresh()
    _exercise(volume)


def drop(name: str, outline: str) -> None:
    """A table that never went live holds the key where `luksSuspend` does not wipe it."""
    if _waiting_table(name) == outline:
        mapper.clear(name)


def revive(name: str, instance: str, outline: str) -> None:
    """If the kernel suspended it for us and then refused the table, it has dropped that, and not
    resumed.  If another program suspended it first, the kernel has put our table back."""
    now = volumes.read(name)
    if now and now.suspended and not now.locked and not _waiting_table(name):
        if (now.block.instance, _outline(now.table)) == (instance, outline):
            mapper.resume(name)


def _table_is_read_only(volume: Volume) -> bool:
    """`blockdev --setro` looks just the same, but `--setrw` can undo that."""
    if (use := probe.examine(volume)).writable_table is None:
        raise Error(
            "it is read-only, and only a kprobe can tell whether by `blockdev --setro`, "
            f"but {use.why_unknown}: close and reopen the volume instead",
            Exit.FINDING,
        )
    return not use.writable_table


def _swap(volume: Volume) -> None:
    deadline = time.monotonic() + waiting.limit
    as_it_was = (volume.name, volume.block.instance, _outline(volume.table))
    try:
        said = f"{volume.name}: waiting up to {waiting.limit:g} s for its requests to finish"
        with MACHINE.finally_(revive, *as_it_was, always=False), waiting.saying(said):
            mapper.resume(volume.name, seconds=waiting.limit)
    except InterruptedError:
        raise waiting.Stalled from None  # the kernel has let the volume carry on as it was
    except OSError:
        volume.require_unchanged()
        if time.monotonic() >= deadline:  # older kernels answer the signal with EINVAL
            raise waiting.Stalled from None
        raise


def _exercise(volume: Volume) -> None:
    """Give the new driver a request of several pages, by which `status` can judge lookahead."""
    start, size = volume.main.start * mapper.SECTOR, volume.main.length * mapper.SECTOR
    if not volume.main.option("integrity"):
        with suppress(Error, OSError):
            reader.Reader(volume.node).read(start, min(size, FIRST_READ), patient=False)


def _require_no_waiting_table(volume: Volume) -> None:
    with drivers.exclusive():  # so it is not that of another command of ours, alive or killed
        if _waiting_table(volume.name):
            raise Error(
                "another program has loaded a new table for it: let that finish, "
                f"or drop the table with `sudo dmsetup clear {shlex.quote(volume.name)}`",
                Exit.FINDING,
            )


def _waiting_table(name: str) -> str | None:
    device = mapper.query(name, inactive=True)
    return _outline(device.table) if device and device.table else None


def _outline(table: Sequence[mapper.Target]) -> str:
    """A table without its keys, which repr() leaves out, and whatever the order of its options."""
    lines: list[object] = list(table)
    for segment in (Segment.parse(target) for target in table if target.type == "crypt"):
        lines.append(replace(segment, options=tuple(sorted(segment.options))))
    return hashlib.sha256(repr(lines).encode()).hexdigest()
