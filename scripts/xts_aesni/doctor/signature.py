# SPDX-License-Identifier: GPL-2.0-only
"""Whether a kernel that demands signed modules will take ours."""

import os
from collections.abc import Iterator
from pathlib import Path

from .. import system
from ..kernel.drivers import MODULE
from . import Check, Result, installation, read

SECURE_BOOT = Path("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
LOCKDOWN = Path("/sys/kernel/security/lockdown")
SIG_ENFORCE = Path("/sys/module/module/parameters/sig_enforce")
TAINT = Path("/sys/module", MODULE, "taint")
KEYS = Path("/proc/keys")


def _enrol() -> str:
    """What the install says: it knows DKMS's key, and which volumes a new key would lock."""
    if not installation.SETUP.exists():
        return installation.INSTALL
    return system.run(str(installation.SETUP), "enrol").stdout.strip()


def check(releases: list[str]) -> Iterator[Check]:
    secure_boot = read(SECURE_BOOT).endswith("\x01")
    lockdown = read(LOCKDOWN)
    if read(SIG_ENFORCE) != "Y" and (not lockdown or "[none]" in lockdown):
        detail = f"Secure Boot is {'on' if secure_boot else 'off'}, and the kernel demands none"
        yield Check("signature", None, Result.OK, detail)
        return

    demand = f"{'Secure Boot' if secure_boot else 'the kernel'} demands a trusted signature"
    for release in releases:
        signer = installation.modinfo(release, "signer")
        if signer is None:
            continue  # the dkms check has said so
        if not signer:
            again = f"sudo {installation.SETUP} add xts-aesni"
            remedy = f"with openssl installed, run `{again}`, and do what it says"
            verdict = Result.PROBLEM, f"{demand}, and the module has none", remedy
        elif f" {signer}: " not in read(KEYS):
            verdict = Result.PROBLEM, f"{demand}, and the key '{signer}' is not enrolled", _enrol()
        elif _accepted(release):
            yield Check("signature", release, Result.OK, f"the kernel trusts '{signer}'")
            continue
        else:
            # DKMS gives every key the same name, so this one may be from an earlier install.
            detail = f"a key named '{signer}' is enrolled, but may not be the module's"
            remedy = f"run `sudo modprobe {MODULE}`; if the key is rejected, {_enrol()}"
            verdict = Result.UNKNOWN, detail, remedy
        yield Check("signature", release, *verdict)


def _accepted(release: str) -> bool:
    """Whether the running kernel has verified a module signed with the same key."""
    if not TAINT.exists() or "E" in read(TAINT):
        return False
    running = installation.modinfo(os.uname().release, "sig_key")
    return installation.modinfo(release, "sig_key") == running
