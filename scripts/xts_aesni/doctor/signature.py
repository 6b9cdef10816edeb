# SPDX-License-Identifier: GPL-2.0-only
"""Whether a kernel that demands signed modules will take ours."""

from collections.abc import Iterator
from pathlib import Path

from .. import files
from ..kernel import module
from . import OK, PROBLEM, UNKNOWN, Check, installation

SECURE_BOOT = Path("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")
LOCKDOWN = Path("/sys/kernel/security/lockdown")
SIG_ENFORCE = Path("/sys/module/module/parameters/sig_enforce")
TAINT = module.LOADED / "taint"
KEYS = Path("/proc/keys")


def check(releases: list[str], caution: str) -> Iterator[Check]:
    secure_boot = files.text(SECURE_BOOT).endswith("\x01")
    lockdown = files.text(LOCKDOWN)
    if files.text(SIG_ENFORCE) != "Y" and (not lockdown or "[none]" in lockdown):
        detail = f"Secure Boot is {'on' if secure_boot else 'off'}, and the kernel demands none"
        yield Check("signature", None, OK, detail)
        return

    demand = f"{'Secure Boot' if secure_boot else 'the kernel'} demands a trusted signature"
    for release in releases:
        signer = module.info("signer", release)
        if signer is None:
            continue  # the dkms check has said so
        enrolled = signer and f" {signer}: " in files.text(KEYS)
        if enrolled and _accepted(release):
            yield Check("signature", release, OK, f"the kernel trusts '{signer}'")
            continue
        remedy = caution + installation.advice("enrol", release)
        if enrolled:
            # DKMS gives every key the same name, so this one may be from an earlier install.
            detail = f"a key named '{signer}' is enrolled, but may not be the module's"
            remedy = f"run `sudo modprobe {module.NAME}`; if the key is rejected, {remedy}"
            yield Check("signature", release, UNKNOWN, detail, remedy)
        else:
            lack = f"the key '{signer}' is not enrolled" if signer else "the module has none"
            yield Check("signature", release, PROBLEM, f"{demand}, and {lack}", remedy)


def _accepted(release: str) -> bool:
    """Whether the running kernel has verified a module signed with the same key."""
    if not TAINT.exists() or "E" in files.text(TAINT):
        return False
    return module.info("sig_key", release) == module.info("sig_key")
