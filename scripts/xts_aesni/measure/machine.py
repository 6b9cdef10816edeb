# SPDX-License-Identifier: GPL-2.0-only
"""Where a measurement was taken, to go with its figures."""

import os
from pathlib import Path
from typing import TypedDict

CPUINFO = Path("/proc/cpuinfo")
VENDOR = Path("/sys/class/dmi/id/sys_vendor")
CLOCKS = Path("/sys/devices/system/clocksource/clocksource0/available_clocksource")

UML = "User-Mode Linux"
EMULATED = "This CPU is emulated, so these figures say nothing about speed."


class Machine(TypedDict):
    cpu: str
    cpus: int
    kernel: str
    emulated: bool


def describe() -> Machine:
    models = [line for line in _read(CPUINFO).splitlines() if line.startswith("model name")]
    cpu = models[0].partition(":")[2].strip() if models else "unknown"
    # QEMU with hardware behind it offers the guest a paravirtual clock.
    accelerated = any(name in _read(CLOCKS) for name in ("kvm-clock", "hyperv", "xen"))
    return {
        "cpu": UML if cpu == "UML" else cpu,
        "cpus": len(os.sched_getaffinity(0)),
        "kernel": os.uname().release,
        "emulated": "QEMU TCG" in cpu or (_read(VENDOR).strip() == "QEMU" and not accelerated),
    }


def summary(machine: Machine) -> str:
    cpus = "1 CPU" if machine["cpus"] == 1 else f"{machine['cpus']} CPUs"
    return f"{machine['cpu']}, {cpus}, Linux {machine['kernel']}"


def _read(path: Path) -> str:
    return path.read_text() if path.exists() else ""
