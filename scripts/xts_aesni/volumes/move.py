# SPDX-License-Identifier: GPL-2.0-only
"""Move a volume to another driver, by loading its own table again, word for word.

So every flag stays, even one that we have never heard of.  `cryptsetup refresh` builds a new table
from the header instead, and suspends an --integrity volume in a step that a kill can outlast.
"""

from .. import signals
from ..errors import Error, Exit
from ..kernel import drivers, mapper, mappings
from ..luks.unlock import Unlocker
from . import Volume, keys


def move(volume: Volume, driver: str, unlocker: Unlocker) -> None:
    if volume.obstacle:
        raise Error(volume.obstacle, Exit.FINDING)
    with keys.available(volume, unlocker), drivers.exclusive(), signals.uninterrupted():
        if not drop_leftover(volume):
            raise Error(
                "another program has loaded a new table for it: "
                "let that finish, or drop the table with `dmsetup clear`",
                Exit.FINDING,
            )
        try:
            mappings.load_on(driver, volume.name, volume.table, volume.read_only)
            keys.require_unchanged(volume)
        except BaseException:
            drop_leftover(volume)
            raise
        try:
            mapper.resume(volume.name)
        except OSError:
            # If the kernel refuses a table at the swap, it leaves the device suspended.
            mapper.clear(volume.name)
            mapper.resume(volume.name)
            raise


def drop_leftover(volume: Volume) -> bool:
    """Drop a copy of the table that was loaded and never made live.  False if another one waits."""
    with drivers.exclusive():
        waiting = mapper.query(volume.name, inactive=True)
        if not waiting or not waiting.table:
            return True
        if waiting.table != volume.table:
            return False
        mapper.clear(volume.name)
        return True
