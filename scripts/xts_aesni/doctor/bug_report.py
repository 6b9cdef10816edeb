# SPDX-License-Identifier: GPL-2.0-only
"""One text to paste into a bug report.  It holds no key, UUID or host name."""

import os
import re
from collections.abc import Iterable, Iterator

from .. import files, system, version
from ..errors import Error
from ..kernel import drivers, module
from ..measure import machine
from ..volumes import probe

IDENTIFIERS = (
    r"[\da-f]{8}(-*[\da-f]{4}){3}-*[\da-f]{12}",  # a machine ID has no hyphens
    r"[a-z\d]{6}(-+[a-z\d]{4}){5}-+[a-z\d]{6}",  # LVM's
    r"((?<=uuid[=/])|(?<=by-id/))[\w.-]+",  # FAT's, a partition's, and serial numbers
)
UUID = re.compile("|".join(IDENTIFIERS), re.IGNORECASE)
LOG_LINES = 50


def lines(findings: Iterable[str], uses: list[probe.Use]) -> Iterator[str]:
    found = re.search(r'^PRETTY_NAME="?([^"\n]*)', files.text("/etc/os-release"), re.MULTILINE)
    yield found[1] if found else "An unknown distribution"
    yield _anonymous(version.text())
    sections = (_machine(), map(_volume, uses), findings, _log())
    for title, section in zip(("Machine", "Volumes", "Findings", "Kernel log"), sections):
        try:
            listed = list(section) or ["nothing"]
        except (Error, OSError) as error:
            listed = [f"unknown: {error}"]
        yield from ("", f"{title}:", *(f"  {_anonymous(line)}" for line in listed))


def _anonymous(line: str) -> str:
    """Volumes and signing keys are often named after the host.  LVM doubles its hyphens."""
    host = os.uname().nodename or "HOST"
    names = (re.escape(name).replace(r"\-", "-+") for name in (host, host.partition(".")[0]))
    pattern = rf"(?<![a-z\d])({'|'.join(names)})(?![a-z\d])"
    return re.sub(pattern, "HOST", UUID.sub("UUID", line), flags=re.IGNORECASE)


def _machine() -> Iterator[str]:
    yield f"CPU: {machine.describe()['cpu']}"
    yield f"Installed module: {module.info('version') or 'none'}"
    for path in sorted(module.LOADED.glob("parameters/*")):
        yield f"Parameter {path.name}: {files.text(path)}"
    for driver in drivers.registered():
        yield f"Driver {driver.name}: priority {driver.priority}"


def _volume(use: probe.Use) -> str:
    main = use.volume.main
    return (
        f"{use.volume.name}: {use.volume.format or 'dm-crypt'}, {main.cipher}, "
        f"{main.key_bits}-bit key, {main.sector_size}-byte sectors, "
        f"flags: {' '.join(main.flags) or 'none'}, driver: {use.driver or 'unknown'}"
    )


def _log() -> Iterator[str]:
    """The driver's own lines.  Others that name it can quote the kernel's command line."""
    own = re.compile(rf"(\[.*?\] )?{module.NAME}\w*: ")
    yield from list(filter(own.match, system.run("dmesg").stdout.splitlines()))[-LOG_LINES:]
