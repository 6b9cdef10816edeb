# SPDX-License-Identifier: GPL-2.0-only
"""Whether the running kernel has loaded the driver, and gives it to new volumes."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..kernel import default, drivers
from ..kernel.drivers import MODULE
from ..volumes import probe
from . import Check, Result, read

FIPS = Path("/proc/sys/crypto/fips_enabled")
CPUINFO = Path("/proc/cpuinfo")
CMDLINE = Path("/proc/cmdline")
EFIVARS = Path("/sys/firmware/efi/efivars")


def check() -> Iterator[Check]:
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
    yield Check("loaded", None, Result.OK, "the driver is loaded")

    # dm-crypt passes over some offload engines, however high they rank.
    chosen = default.driver()
    best = next((driver for driver in ranked if driver.name == chosen), ranked[0])
    if best.ours:
        yield Check("priority", None, Result.OK, f"new volumes get {best.name}")
        # No fault of the install's, and `status` has the exit code for it.
        if names := probe.not_on_ours():
            detail = "still on stock, until they are reopened or `xts-aesni switch --all` is run"
            yield Check("volumes", None, Result.OK, f"{detail}: {', '.join(names)}")
        return
    yield Check(
        "priority",
        None,
        Result.PROBLEM,
        f"{best.name}, at {best.priority}, outranks {ours.name}, at {ours.priority}",
        f"put `options {MODULE} priority={best.priority + 1}` in /etc/modprobe.d/xts_aesni.conf, "
        "run `sudo /usr/lib/xts-aesni/rebuild-initramfs`, and reboot",
    )


def _why_not_loaded() -> tuple[str, str]:
    if not re.search(r"^flags\s*:.* aes\b", read(CPUINFO), re.MULTILINE):
        return (
            "the CPU has no AES-NI, so the driver does not load",
            "turn AES-NI on in the firmware or the hypervisor, or uninstall the driver",
        )
    for word in read(CMDLINE).split():
        name, _, value = word.replace("-", "_").partition("=")
        if name in ("module_blacklist", "modprobe.blacklist") and MODULE in value.split(","):
            return f"the kernel was booted with {word}", "boot without it"
    for variable in EFIVARS.glob("Loader*"):
        if variable.name.startswith(("LoaderEntrySelected-", "LoaderImageIdentifier-")):
            if f"without-{MODULE}" in read(variable).replace("\0", ""):
                return f"this boot's entry is the one without {MODULE}", "boot the usual entry"
    return (
        "the driver is not loaded",
        f"run `sudo modprobe {MODULE}`; if that fails, `sudo dmesg` gives the reason",
    )
