# SPDX-License-Identifier: GPL-2.0-only
"""Check that the driver is installed, loads at boot and wins.

It changes nothing, and gives a remedy with each finding.  The checks:

  header     no open volume has lost its LUKS header
  dkms       each installed kernel has the module, built for that very kernel
  initramfs  the boot images of the running and the newest kernel hold it
  tpm        which volumes would ask for their recovery key after a new boot image
  signature  Secure Boot or lockdown will let it load
  fips       FIPS mode, in which it does not load, is off
  loaded     the running kernel has loaded it, in the version that is installed
  priority   no other xts(aes) driver outranks it
  volumes    which open volumes are still on stock; this is never a problem
  pinned     no LUKS header, crypttab line or open volume names a driver with capi:

exit codes: 0 all is well, 1 a problem, 2 an error,
            3 no problem was found, but a check could not tell
"""

import argparse
from collections.abc import Iterator

from .. import output, system, volumes
from ..doctor import (
    Check,
    Result,
    bug_report,
    headers,
    images,
    installation,
    pinned,
    running,
    signature,
    tpm,
)
from ..errors import Error, Exit
from ..volumes import probe

HOLDS_KEYS = True  # a table may hold one


def configure(parser: argparse.ArgumentParser) -> None:
    output.add_json_option(parser)
    parser.add_argument(
        "--report",
        action="store_true",
        help="print a text for a bug report, with no key, UUID or host name",
    )


def examine(uses: list[probe.Use]) -> list[Check]:
    releases, opened = installation.releases(), [use.volume for use in uses]
    with headers.every(opened) as found:
        bindings = tpm.bindings(found)
        return [
            *headers.check(opened),
            *installation.check(releases),
            *images.check(releases, tpm.caution(bindings, tpm.NEW_IMAGE)),
            *tpm.check(bindings),
            *signature.check(releases, tpm.caution(bindings, tpm.NEW_KEY)),
            *running.check(uses, tpm.caution(bindings, tpm.NEW_IMAGE)),
            *pinned.check(found, opened),
        ]


def lines(checks: list[Check]) -> Iterator[str]:
    """Not a table: a remedy must stay on one line, to be pasted."""
    for check in checks:
        subject = f"{check.subject}: " if check.subject else ""
        yield f"{check.result:8} {check.check:10} {subject}{check.detail}"
        if check.remedy:
            yield f"{'':8} {'remedy':10} {check.remedy}"


def run(args: argparse.Namespace) -> int:
    if args.json and args.report:
        raise Error("--report is a text: give it without --json")
    system.require_root()
    uses = probe.survey(volumes.every())
    checks = examine(uses)
    results = {check.result for check in checks}
    worst = next((r for r in (Result.PROBLEM, Result.UNKNOWN) if r in results), Result.OK)

    if args.json:
        output.print_json({"result": worst, "checks": [check._asdict() for check in checks]})
    elif args.report:
        print(bug_report.text(lines(checks), uses))
    else:
        print(*map(output.printable, lines(checks)), sep="\n")
    return {Result.OK: Exit.OK, Result.PROBLEM: Exit.FINDING, Result.UNKNOWN: Exit.UNKNOWN}[worst]
