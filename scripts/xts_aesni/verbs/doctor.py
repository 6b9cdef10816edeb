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

from .. import doctor, output, volumes
from ..doctor import bug_report, headers, images, installation, pinned, running, signature, tpm
from ..errors import Error, Exit
from ..volumes import probe

HOLDS_KEYS = True  # a table may hold one
EXITS = {doctor.PROBLEM: Exit.FINDING, doctor.UNKNOWN: Exit.UNKNOWN}


def configure(parser: argparse.ArgumentParser) -> None:
    output.add_json_option(parser)
    parser.add_argument(
        "--report",
        action="store_true",
        help="print a text for a bug report, with no key, UUID or host name",
    )


def examine(uses: list[probe.Use]) -> list[doctor.Check]:
    releases, opened = installation.releases(), [use.volume for use in uses]
    bindings = tpm.bindings(found := headers.every(opened))
    new_image, new_key = (tpm.caution(bindings, change) for change in (tpm.NEW_IMAGE, tpm.NEW_KEY))
    return [
        *headers.check(opened),
        *installation.check(releases),
        *images.check(releases, new_image),
        *tpm.check(bindings),
        *signature.check(releases, new_key),
        *running.check(uses, new_image),
        *pinned.check(found, opened),
    ]


def lines(checks: list[doctor.Check]) -> Iterator[str]:
    """Not a table: a remedy must stay on one line, to be pasted."""
    for check in checks:
        subject = f"{check.subject}: " if check.subject else ""
        yield f"{check.result:8} {check.check:10} {subject}{check.detail}"
        if check.remedy:
            yield f"{'':8} {'remedy':10} {check.remedy}"


def run(args: argparse.Namespace) -> int:
    if args.json and args.report:
        raise Error("--report is a text: give it without --json")
    checks = examine(uses := probe.survey(volumes.every()))
    worst = next((r for r in EXITS if any(check.result == r for check in checks)), doctor.OK)
    if args.json:
        output.print_json({"result": worst, "checks": [check._asdict() for check in checks]})
    else:
        output.say(*(bug_report.lines(lines(checks), uses) if args.report else lines(checks)))
    return EXITS.get(worst, Exit.OK)
