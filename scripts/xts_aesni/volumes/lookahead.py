# SPDX-License-Identifier: GPL-2.0-only
"""Whether the driver's lookahead works on this kernel.

It finds a request's next page through dm-crypt's private structures.  Where a kernel has changed
those it finds nothing, and may not even recognise dm-crypt's requests.  That costs only speed.
"""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from typing import NamedTuple

from ..kernel import mapper, module
from ..kernel.blocks import Block
from .probe import Use

STATES = {
    "finding": "finding pages",
    "idle": "on, with no request of several pages yet",
    "blind": "NOT finding pages",
    "off": "off",
}
BLIND = (
    "lookahead finds few pages or none on this kernel, which costs speed and nothing else: "
    f"look for a newer {module.NAME}"
)

# Fewer prove nothing: the counts of a volume include what it did on its former driver.
ENOUGH_PAGES = 8


class Lookahead(NamedTuple):
    state: str
    found: int
    missed: int


def read(uses: Sequence[Use]) -> Lookahead | None:
    """None if the module is not loaded."""
    enabled = module.parameter("lookahead")
    found, missed = (module.parameter(f"lookahead_{name}") for name in ("found", "missed"))
    if not (enabled and found and missed):
        return None
    # Inside essiv() or authenc(), the driver does not get dm-crypt's own request.
    direct = [use.volume.block for use in uses if use.ours and use.driver == use.xts_driver]
    if enabled == "N":
        state = "off"
    elif int(found) > int(missed):
        state = "finding"
    elif int(missed) or any(_next_pages(block) >= ENOUGH_PAGES for block in direct):
        state = "blind"
    else:
        state = "idle"
    return Lookahead(state, int(found), int(missed))


def _next_pages(block: Block) -> int:
    """At least so many pages have followed another in one of the device's reads."""
    reads, _merged, sectors = map(int, block.attribute("stat").split()[:3] or (0, 0, 0))
    return sectors * mapper.SECTOR // mmap.PAGESIZE - reads
