# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's drivers of xts(aes), and which of them a new user gets.

Priorities belong to the whole machine, so one command at a time may change them.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .. import system
from ..errors import Error
from . import module, netlink
from .journal import MACHINE

XTS = "xts(aes)"
SELF_TEST_SECONDS = 60
HIGHEST_PRIORITY = 2**31 - 1
CRYPTO_ALG_ALLOCATES_MEMORY = 0x10000

# The kernel's drivers that run on the CPU.  Their module says nothing: aesni_intel may be built
# in, and from Linux 7.4 the fast code is behind xts-aes-lib.
STOCK = re.compile(r"(xts-|xts\(ecb[-(])aes-(aesni|vaes|lib|generic|fixed-time)\b")
STOCK_IN_SOFTWARE = ("xts-aes-lib", "xts(ecb(aes-generic))")

PROC_CRYPTO = Path("/proc/crypto")

# Keeps other commands from changing priorities or tables, and from measuring.  May be nested.
exclusive = MACHINE.locked


class Driver(NamedTuple):
    name: str  # xts_aesni_avx
    module: str
    priority: int
    refcount: int  # one for being registered, and one for each user

    @property
    def ours(self) -> bool:
        return self.module == module.NAME

    @property
    def stock(self) -> bool:
        """An offload engine is not what we replace, however high it ranks."""
        return bool(STOCK.match(self.name))


def _entries() -> list[dict[str, str]]:
    texts = (text for text in PROC_CRYPTO.read_text().split("\n\n") if XTS in text)
    entries = (dict(re.findall(r"(.*?) *: (.*)", text)) for text in texts)
    return [entry for entry in entries if entry["name"] == XTS]


def registered() -> list[Driver]:
    """The usable drivers of xts(aes), in the kernel's order of choice."""
    # modprobe returns before the kernel has tested a driver.  Till then, a larval stands for it.
    deadline = time.monotonic() + SELF_TEST_SECONDS
    entries = _entries()
    while any(entry["type"] == "larval" for entry in entries) and time.monotonic() < deadline:
        time.sleep(0.1)
        entries = _entries()

    found = [
        Driver(e["driver"], e["module"], int(e["priority"]), int(e["refcnt"]))
        for e in entries
        if e["selftest"] == "passed" and e.get("internal") != "yes" and e["type"] != "larval"
    ]
    # The sort is stable, and the kernel too gives a tie to the first in its list.
    return sorted(found, key=lambda driver: -driver.priority)


def named(name: str) -> Driver:
    """The xts(aes) driver of that name."""
    drivers = registered()
    for driver in drivers:
        if driver.name == name:
            return driver
    names = ", ".join(driver.name for driver in drivers) or f"none; run `modprobe {module.NAME}`"
    raise Error(f"there is no {XTS} driver named {name}: this kernel has {names}")


def pair(ours_name: str | None, stock_name: str | None) -> tuple[str, str]:
    """The names of two to compare: ours and stock, but for those that are given."""
    first = named(ours_name) if ours_name else ours()
    return first.name, (named(stock_name) if stock_name else stock()).name


def ours() -> Driver:
    """Our best path."""
    for driver in _settled():
        if driver.ours:
            return driver
    raise Error(
        f"{module.NAME} is not loaded: run `sudo modprobe {module.NAME}`, "
        f"or in a checkout `make && sudo insmod {module.NAME}.ko`"
    )


def stock() -> Driver:
    """The kernel's own best driver for this CPU.  Loads it if nothing has."""
    if not any(driver.name.startswith("xts-aes-aesni") for driver in registered()):
        system.run("modprobe", "aesni_intel", check=False)
    for name in STOCK_IN_SOFTWARE:
        # The kernel brings these in only when it has no other driver, and it has had ours.
        if not any(driver.stock for driver in registered()):
            netlink.instantiate(name)
    for driver in _settled():
        if driver.stock:
            return driver
    raise Error(f"the kernel has no {XTS} driver of its own: run `sudo modprobe aesni_intel`")


def _settled() -> list[Driver]:
    """The drivers in their usual order, not while another command has raised one."""
    since, found = MACHINE.idle(), registered()
    if since is not None and since == MACHINE.idle():
        return found
    with exclusive():
        return registered()


def for_new_volumes() -> Driver | None:
    """dm-crypt passes over those that allocate memory, as some offload engines do."""
    for driver in registered():
        # These never allocate, so most machines need not load crypto_user to ask.
        if driver.ours or driver.stock:
            return driver
        try:
            if not netlink.flags(driver.name) & CRYPTO_ALG_ALLOCATES_MEMORY:
                return driver
        except OSError:
            break
    return None


def gained_users(before: Sequence[Driver]) -> list[str]:
    """Which of these drivers have more users now than when they were looked up."""
    now = {driver.name: driver.refcount for driver in registered()}
    return [driver.name for driver in before if now.get(driver.name, 0) > driver.refcount]


def sole() -> str | None:
    """If one driver alone has users, every volume is on it.  That takes no kprobe to see."""
    in_use = [driver.name for driver in registered() if driver.refcount > 1]
    return in_use[0] if len(in_use) == 1 else None


@contextmanager
def on_top(name: str) -> Iterator[None]:
    """Give new users of xts(aes) the named driver, until the block ends."""
    with exclusive():
        driver, ranked = named(name), registered()
        top = min(ranked[0].priority + 1, HIGHEST_PRIORITY)
        # Nothing can outrank a driver at the highest priority, so that one steps down.
        changes = [(d.name, top, top - 1) for d in ranked if d.priority == top and d.name != name]
        changes = [] if ranked[0].name == name else [*changes, (name, driver.priority, top)]
        with MACHINE.finally_(set_back, changes):
            for changed, _, now in changes:
                netlink.update(changed, now)
            if registered()[0].name != name:
                raise Error(f"{name} did not come out on top: does something else set priorities?")
            # The kernel caches each essiv() and authenc(), with the driver that it was built on.
            for other in ranked:
                netlink.update(other.name)
            yield


def set_back(changes: Sequence[tuple[str, int, int]]) -> None:
    priorities = {driver.name: driver.priority for driver in registered()}
    for name, was, now in changes:
        if priorities.get(name) == now:  # any other is not our doing: the module was reloaded, say
            netlink.update(name, was)
