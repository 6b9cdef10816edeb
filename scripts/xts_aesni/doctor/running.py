# SPDX-License-Identifier: GPL-2.0-only
"""Whether the running kernel has loaded the driver, and gives it to new volumes."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..kernel import default, drivers, module
from ..volumes import probe
from . import Check, Result, images, read

FIPS = Path("/proc/sys/crypto/fips_enabled")
CPUINFO = Path("/proc/cpuinfo")


def check(uses: list[probe.Use], caution: str) -> Iterator[Check]:
    if read(FIPS) == "1":
        yield Check(
            "fips",
            None,
            Result.PROBLEM,
            "FIPS mode is on, and the driver is not a validated module, so it does not load",
            "uninstall the driver, or boot without fips=1 if the machine need not comply",
        )
        return
    yield Check("fips", None, Result.OK, "FIPS mode is off")

    ranked = drivers.registered()
    ours = next((driver for driver in ranked if driver.ours), None)
    if ours is None:
        yield Check("loaded", None, Result.PROBLEM, *_why_not_loaded())
        return
    yield _loaded(caution)

    # dm-crypt passes over some offload engines, however high they rank.
    chosen = default.driver()
    best = next((driver for driver in ranked if driver.name == chosen), ranked[0])
    if best.ours:
        yield Check("priority", None, Result.OK, f"new volumes get {best.name}")
        # No fault of the install's, and `status` has the exit code for it.
        if names := [use.volume.name for use in uses if use.volume.eligible and use.ours is False]:
            detail = "still on stock, until they are reopened or `xts-aesni switch --all` is run"
            yield Check("volumes", None, Result.OK, f"{detail}: {', '.join(names)}")
        return
    yield Check(
        "priority",
        None,
        Result.PROBLEM,
        f"{best.name}, at {best.priority}, outranks {ours.name}, at {ours.priority}",
        f"put `options {module.NAME} priority={best.priority + 1}` in "
        f"/etc/modprobe.d/xts_aesni.conf; {_from_next_boot(caution)}",
    )


def _from_next_boot(caution: str) -> str:
    return f"for later boots, {images.remedy(os.uname().release, caution)}"


def _loaded(caution: str) -> Check:
    unload = f"sudo xts-aesni switch --all --to stock; sudo rmmod {module.NAME}"
    if ban := module.blacklisted():
        detail = f"the driver is loaded, though it is blacklisted by {ban}"
    elif older := module.outdated():
        detail, unload = older, f"{unload}; sudo xts-aesni switch --all"
    else:
        return Check("loaded", None, Result.OK, "the driver is loaded")
    remedy = f"run `{unload}`; {_from_next_boot(caution)}"
    return Check("loaded", None, Result.PROBLEM, detail, remedy)


def _why_not_loaded() -> tuple[str, str]:
    if not re.search(r"^flags\s*:.* aes\b", read(CPUINFO), re.MULTILINE):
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
