# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's crypto drivers, and which of them a new user of an algorithm gets.

Priorities belong to the whole machine, so one command at a time may change them.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .. import system
from ..errors import Error
from . import netlink
from .journal import MACHINE

XTS = "xts(aes)"
MODULE = "xts_aesni"
SELF_TEST_SECONDS = 60
HIGHEST_PRIORITY = 2**31 - 1

# The kernel's drivers that run on the CPU.  Their module says nothing: aesni_intel may be built
# in, and from Linux 7.4 the fast code is behind xts-aes-lib.
STOCK = re.compile(r"(xts-|xts\(ecb[-(])aes-(aesni|vaes|lib|generic|fixed-time)\b")
STOCK_IN_SOFTWARE = ("xts-aes-lib", "xts(ecb(aes-generic))")

MODULE_FOLDER = Path("/sys/module") / MODULE
PROC_CRYPTO = Path("/proc/crypto")

# Keeps other commands from changing priorities or tables, and from measuring.  May be nested.
exclusive = MACHINE.locked


class Driver(NamedTuple):
    name: str  # xts_aesni_avx
    algorithm: str  # xts(aes)
    module: str
    priority: int
    refcount: int  # one for being registered, and one for each user

    @property
    def ours(self) -> bool:
        return self.module == MODULE

    @property
    def stock(self) -> bool:
        """An offload engine is not what we replace, however high it ranks."""
        return bool(STOCK.match(self.name))


def _entries(algorithm: str | None) -> list[dict[str, str]]:
    entries = []
    for text in PROC_CRYPTO.read_text().split("\n\n"):
        if text.strip() and (algorithm is None or algorithm in text):
            pairs = (line.partition(":") for line in text.splitlines())
            entries.append({key.strip(): value.strip() for key, _, value in pairs})
    return [entry for entry in entries if algorithm in (None, entry["name"])]


def registered(algorithm: str | None = XTS) -> list[Driver]:
    """The usable drivers of an algorithm (None: of all), in the kernel's order of choice."""
    # modprobe returns before the kernel has tested a driver.  Till then, a larval stands for it.
    deadline = time.monotonic() + SELF_TEST_SECONDS
    entries = _entries(algorithm)
    while any(entry["type"] == "larval" for entry in entries) and time.monotonic() < deadline:
        time.sleep(0.1)
        entries = _entries(algorithm)

    found = [
        Driver(e["driver"], e["name"], e["module"], int(e["priority"]), int(e["refcnt"]))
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
    names = ", ".join(driver.name for driver in drivers) or f"none; run `modprobe {MODULE}`"
    raise Error(f"there is no {XTS} driver named {name}: this kernel has {names}")


def ours() -> Driver:
    """Our best path."""
    for driver in _settled():
        if driver.ours:
            return driver
    raise Error(
        f"{MODULE} is not loaded: run `sudo modprobe {MODULE}`, "
        f"or in a checkout `make && sudo insmod {MODULE}.ko`"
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


def parameter(name: str) -> str | None:
    """One of our module's.  None if that is not loaded."""
    with suppress(OSError):
        return (MODULE_FOLDER / "parameters" / name).read_text().strip()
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
def on_top(name: str) -> Iterator[Driver]:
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
            yield driver


def set_back(changes: Sequence[tuple[str, int, int]]) -> None:
    priorities = {driver.name: driver.priority for driver in registered()}
    for name, was, now in changes:
        if priorities.get(name) == now:  # any other is not our doing: the module was reloaded, say
            netlink.update(name, was)


def evict_instances() -> None:
    """Make the next essiv() or authenc() on xts(aes) start afresh, from the driver now on top.

    The kernel caches such instances, and each stays with the driver that it was built on.
    """
    for driver in registered():
        netlink.update(driver.name)
