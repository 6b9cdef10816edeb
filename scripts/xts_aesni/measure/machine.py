# SPDX-License-Identifier: GPL-2.0-only
"""Where a measurement was taken, to go with its figures."""

import os
import re
import time
from pathlib import Path
from typing import Any

from .. import files

CPUINFO = Path("/proc/cpuinfo")
VENDOR = Path("/sys/class/dmi/id/sys_vendor")
CLOCKS = Path("/sys/devices/system/clocksource/clocksource0/available_clocksource")
STAT = Path("/proc/stat")
CACHES = Path("/sys/devices/system/cpu/cpu0/cache")

WATCH_SECONDS = 0.25
BUSY_FRACTION = 0.2

UML = "User-Mode Linux"
EMULATED = "This CPU is emulated, so these figures say nothing about speed."


def describe() -> dict[str, Any]:
    cpu = [*re.findall(r"model name\s*: (.*)", files.text(CPUINFO)), "unknown"][0].strip()
    # QEMU with hardware behind it offers the guest a paravirtual clock.
    accelerated = any(name in files.text(CLOCKS) for name in ("kvm-clock", "hyperv", "xen"))
    return {
        "host": os.uname().nodename,
        "cpu": UML if cpu == "UML" else cpu,
        "cpus": len(os.sched_getaffinity(0)),
        "kernel": os.uname().release,
        "emulated": "QEMU TCG" in cpu or (files.text(VENDOR) == "QEMU" and not accelerated),
    }


def summary(machine: dict[str, Any]) -> str:
    cpus = "1 CPU" if machine["cpus"] == 1 else f"{machine['cpus']} CPUs"
    host = f"{machine['host']}: " if "host" in machine else ""
    return f"{host}{machine['cpu']}, {cpus}, Linux {machine['kernel']}"


def largest_cache_mib() -> int:
    sizes = [path.read_text().strip().removesuffix("K") for path in CACHES.glob("index*/size")]
    return max(map(int, sizes), default=0) // 1024


def busy_fraction(before: str, after: str) -> float:
    """Of all the CPUs' time, from /proc/stat at two moments."""
    user, nice, kernel, idle, iowait, irq, softirq, stolen = (
        int(new) - int(old) for old, new in zip(before.split()[1:9], after.split()[1:9])
    )
    busy = user + nice + kernel + irq + softirq
    return busy / max(busy + idle + iowait + stolen, 1)


def is_busy() -> bool:
    """Rest for a moment, and see whether others use the CPUs."""
    before = STAT.read_text()
    time.sleep(WATCH_SECONDS)
    return busy_fraction(before, STAT.read_text()) > BUSY_FRACTION
