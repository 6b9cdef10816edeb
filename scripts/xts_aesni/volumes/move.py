# SPDX-License-Identifier: GPL-2.0-only
"""Move a volume to another driver, by loading its own table again, word for word.

So every flag stays, even one that we have never heard of.  `cryptsetup refresh` builds a new table
from the header instead, and suspends an --integrity volume in a step that a kill can outlast.

The device mapper has no lock for us to take, and one place for a table that waits to go live.  We
put ours there first.  A program that starts to change the volume after that replaces it, which we
can see.  One that started before is still in the kernel, or has finished, and we can see both.
"""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .. import signals, volumes
from ..errors import Error, Exit
from ..kernel import drivers, mapper, netlink, reader, waiting
from ..kernel.crypt_table import Segment
from ..luks.unlock import Unlocker
from . import Volume, health, keys, probe

FIRST_READ = 64 << 10


def move(
    volume: Volume,
    driver: str,
    unlocker: Unlocker,
    flags: Sequence[str] | None = None,
    dry_run: bool = False,
) -> None:
    """With `flags`, change those too: see Volume.with_flags().  Raises nothing but Error."""
    table = volume.table if flags is None else volume.with_flags(flags)
    with health.explaining(volume):
        read_only = volume.read_only and _table_is_read_only(volume)
        _require_no_foreign_table(volume)
    with keys.available(volume, unlocker), drivers.exclusive():
        if dry_run:
            netlink.update(driver)  # changes no priority, but needs what changing one does
            return
        try:
            _load(volume, table, driver, read_only)
            health.require_left_alone(volume)
            health.check(volume)
            if _waiting_table(volume) != _outline(table):
                raise Error("another program changed it meanwhile: run this again")
            _swap(volume)
        finally:
            drop_leftover(volume)
    _exercise(volume)


def drop_leftover(volume: Volume) -> None:
    """Drop a table that this command, or a killed one, loaded and never made live."""
    if _receipt(volume).exists():
        with drivers.exclusive(), signals.uninterrupted():
            if _waiting_table(volume) == _loaded_by_us(volume):
                mapper.clear(volume.name)
            _receipt(volume).unlink(missing_ok=True)


def _table_is_read_only(volume: Volume) -> bool:
    """`blockdev --setro` looks just the same, but `--setrw` can undo that."""
    for use in probe.survey([volume]):
        if use.writable_table is None:
            raise Error(
                "it is read-only, and only a kprobe can tell whether by `blockdev --setro`, "
                f"but {use.why_unknown}: close and reopen the volume instead",
                Exit.FINDING,
            )
        return not use.writable_table
    raise health.Closed


def _load(volume: Volume, table: Sequence[mapper.Target], driver: str, read_only: bool) -> None:
    drop_leftover(volume)
    with signals.uninterrupted(), drivers.on_top(driver):
        drivers.evict_instances()
        # Last of all, as the load would replace another program's table.
        health.require_unchanged(volume)
        _require_no_foreign_table(volume)
        _receipt(volume).write_text(_outline(table))
        mapper.load(volume.name, table, read_only)


def _swap(volume: Volume) -> None:
    deadline = time.monotonic() + waiting.limit
    try:
        mapper.resume(volume.name, seconds=waiting.limit)
    except InterruptedError:
        raise waiting.Stalled from None  # the kernel has let the volume carry on as it was
    except OSError:
        # If another program suspended it first, the kernel has put our table back.  If the kernel
        # suspended it for us and then refused the table, it has dropped that, and not resumed.
        with signals.uninterrupted():
            if not _waiting_table(volume) and volumes.read(volume.name) == replace(
                volume, suspended=True
            ):
                mapper.resume(volume.name)
        health.require_unchanged(volume)
        if time.monotonic() >= deadline:  # older kernels answer the signal with EINVAL
            raise waiting.Stalled from None
        raise
    _receipt(volume).unlink()


def _exercise(volume: Volume) -> None:
    """Give the new driver a request of several pages, by which `status` can judge lookahead."""
    start, size = volume.main.start * mapper.SECTOR, volume.main.length * mapper.SECTOR
    if not volume.main.option("integrity"):
        with suppress(Error, OSError):
            reader.Reader(volume.node).read(start, min(size, FIRST_READ), health.QUICK_READ_SECONDS)


def _require_no_foreign_table(volume: Volume) -> None:
    if _waiting_table(volume) not in ("", _loaded_by_us(volume)):
        raise Error(
            "another program has loaded a new table for it: let that finish, "
            f"or drop the table with `sudo dmsetup clear {shlex.quote(volume.name)}`",
            Exit.FINDING,
        )


def _receipt(volume: Volume) -> Path:
    """Holds the outline of the table that we load, until that is live or dropped."""
    return drivers.STATE / f"table-{volume.block.name}"


def _loaded_by_us(volume: Volume) -> str | None:
    with suppress(FileNotFoundError):
        return _receipt(volume).read_text() or None
    return None


def _waiting_table(volume: Volume) -> str:
    device = mapper.query(volume.name, inactive=True)
    return _outline(device.table if device else ())


def _outline(table: Sequence[mapper.Target]) -> str:
    """A table without its keys, which repr() leaves out, and whatever the order of its options."""
    lines = []
    for target in table:
        if target.type == "crypt":
            segment = Segment.parse(target)
            lines.append(repr(replace(segment, options=tuple(sorted(segment.options)))))
        else:
            lines.append(repr(target))
    return "\n".join(lines)
