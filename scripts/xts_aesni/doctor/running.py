# SPDX-License-Identifier: GPL-2.0-only
"""Whether the running kernel has loaded the driver, and gives it to new volumes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .. import files
from ..kernel import drivers, module
from ..volumes import probe
from . import OK, PROBLEM, Check, images

FIPS = Path("/proc/sys/crypto/fips_enabled")
CPUINFO = Path("/proc/cpuinfo")


def check(uses: list[probe.Use], caution: str) -> Iterator[Check]:
    if files.text(FIPS) == "1":
        detail = "FIPS mode is on, and the driver is not a validated module, so it does not load"
        remedy = "uninstall the driver, or boot without fips=1 if the machine need not comply"
        yield Check("fips", None, PROBLEM, detail, remedy)
        return
    yield Check("fips", None, OK, "FIPS mode is off")

    ranked = drivers.registered()
    if not (ours := next((driver for driver in ranked if driver.ours), None)):
        yield Check("loaded", None, PROBLEM, *_why_not_loaded())
        return
    yield _loaded(caution)

    if not (best := drivers.for_new_volumes() or ranked[0]).ours:
        detail = f"{best.name}, at {best.priority}, outranks {ours.name}, at {ours.priority}"
        line = f"options {module.NAME} priority={best.priority + 1}"
        remedy = f"put `{line}` in /etc/modprobe.d/xts_aesni.conf; {_from_next_boot(caution)}"
        yield Check("priority", None, PROBLEM, detail, remedy)
        return
    yield Check("priority", None, OK, f"new volumes get {best.name}")
    # No fault of the install's, and `status` has the exit code for it.
    if names := [use.volume.name for use in uses if use.volume.eligible and use.ours is False]:
        detail = "still on stock, until they are reopened or `xts-aesni switch --all` is run"
        yield Check("volumes", None, OK, f"{detail}: {', '.join(names)}")


def _from_next_boot(caution: str) -> str:
    return f"for later boots, {images.remedy(os.uname().release, caution)}"


def _loaded(caution: str) -> Check:
    unload = f"sudo xts-aesni switch --all --to stock; sudo rmmod {module.NAME}"
    if ban := module.blacklisted():
        detail = f"the driver is loaded, though it is blacklisted by {ban}"
    elif older := module.outdated():
        detail, unload = older, f"{unload}; sudo xts-aesni switch --all"
    else:
        return Check("loaded", None, OK, "the driver is loaded")
    remedy = f"run `{unload}`; {_from_next_boot(caution)}"
    return Check("loaded", None, PROBLEM, detail, remedy)


def _why_not_loaded() -> tuple[str, str]:
    if not re.search(r"^flags\s*:.* aes\b", files.text(CPUINFO), re.MULTILINE):
        return (
            "the CPU has no AES-NI, so the driver does not load",
            "turn AES-NI on in the firmware or the hypervisor, or uninstall the driver",
        )
    if ban := module.blacklisted():
        return f"the driver is blacklisted by {ban}", "to use the driver, take that away"
    return (
        "the driver is not loaded",
        f"run `sudo modprobe {module.NAME}`; if that fails, `sudo dmesg` gives the reason",
    )
