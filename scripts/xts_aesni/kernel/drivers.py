# SPDX-License-Identifier: GPL-2.0-only
"""The kernel's crypto drivers, and which of them a new user of an algorithm gets.

Priorities belong to the whole machine.  So one command at a time may change them, and it first
writes the old value to a journal.  SIGKILL frees the lock and leaves the journal, from which the
next command restores the priority.  A reboot clears both the journal and the priorities.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .. import output, signals, system
from ..errors import Error
from . import netlink

XTS = "xts(aes)"
MODULE = "xts_aesni"
SELF_TEST_SECONDS = 60

PROC_CRYPTO = Path("/proc/crypto")
STATE = Path("/run/xts-aesni")
JOURNAL = STATE / "priority.json"

_locked = False


class Driver(NamedTuple):
    name: str  # xts_aesni_avx
    algorithm: str  # xts(aes)
    module: str
    priority: int
    refcount: int  # one for being registered, and one for each user

    @property
    def ours(self) -> bool:
        return self.module == MODULE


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
    for driver in registered():
        if driver.ours:
            return driver
    raise Error(
        f"{MODULE} is not loaded: run `sudo modprobe {MODULE}`, "
        f"or in a checkout `make && sudo insmod {MODULE}.ko`"
    )


def stock() -> Driver:
    """The kernel's own best driver for this CPU.  Loads aesni_intel if nothing has."""
    if not any(driver.module == "aesni_intel" for driver in registered()):
        system.run("modprobe", "aesni_intel", check=False)
    if all(driver.ours for driver in registered()):
        # The kernel builds this only when it has no other, and it has had ours.
        netlink.instantiate("xts(ecb(aes-generic))")
    others = [driver for driver in registered() if not driver.ours]
    if not others:
        raise Error(f"the kernel has no {XTS} driver of its own: run `sudo modprobe aesni_intel`")
    # An offload engine may rank higher, but it is not what we replace.
    return next((driver for driver in others if driver.module == "aesni_intel"), others[0])


@contextmanager
def exclusive() -> Iterator[None]:
    """Keep other commands from changing priorities, or from benchmarking.  May be nested."""
    global _locked

    if _locked:
        yield
        return
    system.require_root()
    STATE.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (STATE / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            output.note("waiting for another xts-aesni command to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            _locked = True
            _restore_after_kill()
            yield
        finally:
            _locked = False


@contextmanager
def on_top(name: str) -> Iterator[Driver]:
    """Give new users of xts(aes) the named driver, until the block ends.  Do not nest it."""
    with exclusive():
        if JOURNAL.exists():
            raise RuntimeError("on_top() is nested")
        driver = named(name)
        best = registered()[0]
        try:
            if best.name != name:
                _raise(driver, best.priority + 1)
            yield driver
        finally:
            _restore()


def evict_instances() -> None:
    """Make the next essiv() or authenc() on xts(aes) start afresh, from the driver now on top.

    The kernel caches such instances, and each stays with the driver that it was built on.
    """
    for driver in registered():
        netlink.update(driver.name)


def mend() -> None:
    """Restore a priority that a killed command left raised.  Never waits."""
    if os.geteuid() != 0 or not os.path.exists(JOURNAL):
        return
    with (STATE / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return  # the journal's writer is alive
        _restore_after_kill()


def _raise(driver: Driver, priority: int) -> None:
    draft = JOURNAL.with_suffix(".new")
    draft.write_text(json.dumps({"driver": driver.name, "was": driver.priority, "now": priority}))
    draft.replace(JOURNAL)
    netlink.update(driver.name, priority)
    if registered()[0].name != driver.name:
        raise Error(f"{driver.name} did not come out on top: is something else setting priorities?")


def _restore() -> str | None:
    """Undo the journal's change.  Returns the driver's name, if there was anything to undo."""
    with signals.uninterrupted():
        if not JOURNAL.exists():
            return None
        entry = json.loads(JOURNAL.read_text())
        # Any other priority is not our doing: the module was reloaded, say.
        raised = any((d.name, d.priority) == (entry["driver"], entry["now"]) for d in registered())
        if raised:
            netlink.update(entry["driver"], entry["was"])
        JOURNAL.unlink()
        return entry["driver"] if raised else None


def _restore_after_kill() -> None:
    if name := _restore():
        output.note(f"restored the priority of {name}, which a killed command had left raised")
