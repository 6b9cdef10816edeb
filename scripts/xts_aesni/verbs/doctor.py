# SPDX-License-Identifier: GPL-2.0-only
"""Check that the driver is installed, loads at boot and wins.

It changes nothing, and gives a remedy with each finding.  The checks:

  dkms       each installed kernel has the module, built for that very kernel
  initramfs  each initramfs and unified kernel image holds it, and is not older
  signature  Secure Boot or lockdown will let it load
  fips       FIPS mode, in which it does not load, is off
  loaded     the running kernel has loaded it
  priority   no other xts(aes) driver outranks it
  volumes    which open volumes are still on stock; this is never a problem
  pinned     no LUKS header, crypttab line or open volume names a driver with capi:

exit codes: 0 all is well, 1 a problem, 2 an error,
            3 no problem was found, but a check could not tell
"""

import argparse

from .. import output, system
from ..doctor import Check, Result, installation, pinned, running, signature
from ..errors import Exit

HOLDS_KEYS = True  # a table may hold one


def configure(parser: argparse.ArgumentParser) -> None:
    output.add_json_option(parser)


def examine() -> list[Check]:
    releases = installation.releases()
    return [
        *installation.check(releases),
        *signature.check(releases),
        *running.check(),
        *pinned.check(),
    ]


def run(args: argparse.Namespace) -> int:
    system.require_root()
    checks = examine()
    results = {check.result for check in checks}
    worst = next((r for r in (Result.PROBLEM, Result.UNKNOWN) if r in results), Result.OK)

    if args.json:
        output.print_json({"result": worst, "checks": [check._asdict() for check in checks]})
    else:
        # Not a table: a remedy must stay on one line, to be pasted.
        for check in checks:
            subject = f"{check.subject}: " if check.subject else ""
            print(output.printable(f"{check.result:8} {check.check:10} {subject}{check.detail}"))
            if check.remedy:
                print(output.printable(f"{'':8} {'remedy':10} {check.remedy}"))
    return {Result.OK: Exit.OK, Result.PROBLEM: Exit.FINDING, Result.UNKNOWN: Exit.UNKNOWN}[worst]
