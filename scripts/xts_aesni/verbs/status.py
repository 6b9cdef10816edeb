# SPDX-License-Identifier: GPL-2.0-only
"""Show the driver that each open dm-crypt volume really uses.

Also shows this CPU's paths, the driver that new volumes get, whether lookahead
is finding pages, and how many requests the software fallback has served.  It
warns of a volume whose LUKS header is lost.  Without root it only lists volumes.

exit codes: 0 every AES-XTS volume is on xts_aesni, or none is open
            1 an AES-XTS volume is on another driver, or a header is lost
            2 an error
            3 the kernel would not tell a volume's driver, or we are not root
"""

from __future__ import annotations

import argparse
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .. import output, volumes
from ..errors import Error, Exit
from ..kernel import drivers, module, waiting
from ..kernel.blocks import Block
from ..output import say
from ..volumes import lookahead, metrics, naming, probe

HOLDS_KEYS = True  # a table may hold one
NEEDS_ROOT = "only root, with CAP_SYS_ADMIN, can see a volume's cipher and driver: use sudo"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("volumes", nargs="*", metavar="VOLUME", help=naming.HELP)
    output.add_json_option(parser)
    parser.add_argument(
        "--prometheus",
        action="store_true",
        help="print metrics for node_exporter's textfile collector; a finding then exits with 0",
    )
    parser.add_argument(
        "--no-headers", action="store_true", help="read no LUKS header, and so wake no disk"
    )
    waiting.add_option(parser)


def run(args: argparse.Namespace) -> int:
    if args.json and args.prometheus:
        raise Error("pass --json or --prometheus, but not both")
    uses = survey(args.volumes)
    if uses is None:
        described = [*map(describe_block, pick(args.volumes, volumes.opened_by_cryptsetup()))]
    else:
        described = [describe(use, not args.no_headers) for use in uses]
    paths = [driver for driver in drivers.registered() if driver.ours]
    fallbacks, ahead = module.parameter("fallbacks"), lookahead.read(uses or [])
    outdated = module.outdated()
    report = {
        "loaded": bool(paths),
        "outdated": bool(outdated) if paths else None,
        "paths": [{"driver": path.name, "priority": path.priority} for path in paths],
        "new_volumes": (first := drivers.for_new_volumes()) and first.name,
        "fallbacks": int(fallbacks) if fallbacks else None,
        "lookahead": ahead._asdict() if ahead else None,
        "complete": uses is not None,
        "volumes": described,
    }
    lost = [volume for volume in described if volume["warning"]]
    for volume in lost:
        output.note(f"{volume['name']}: {volume['warning']}")
    if args.prometheus:
        say(*metrics.lines(report))
        if uses is not None:
            return Exit.OK
    elif args.json:
        output.print_json(report)
    else:
        show(report)

    if ahead and ahead.state == "blind":
        output.note(lookahead.BLIND)
    if outdated:
        output.note(outdated)
    if uses is None:
        raise Error(NEEDS_ROOT, Exit.UNKNOWN)
    return Exit.FINDING if lost else judge(uses, named=bool(args.volumes))


def survey(texts: Sequence[str]) -> list[probe.Use] | None:
    """None if we may not read tables."""
    if os.geteuid() == 0:
        with suppress(PermissionError):
            known = {volume.block: volume for volume in volumes.every()}
            return probe.survey([known[block] for block in pick(texts, [*known])])
    return None


def pick(texts: Sequence[str], known: list[Block]) -> list[Block]:
    named = [block for text in texts for block in naming.select(text, known)]
    return list(dict.fromkeys(named)) if texts else known


def judge(uses: Sequence[probe.Use], named: bool) -> Exit:
    for why in dict.fromkeys(use.why_unknown for use in uses if not use.volume.main.inline):
        if why:
            output.note(why)
    for volume in (use.volume for use in uses if not use.volume.main.disk.sectors):
        output.note(f"{volume.name}: {volume.main.disk.missing}")
    eligible = [use for use in uses if use.volume.eligible]
    if others := [use.volume for use in eligible if use.ours is False]:
        names = [volume.name for volume in others if volume.main.disk.sectors]
        switch = f"sudo xts-aesni switch {shlex.join(names) if named else '--all'}"
        if names:
            output.note(f"not on {module.NAME}: {', '.join(names)}; run `{switch}`")
        return Exit.FINDING
    return Exit.OK if all(use.ours for use in eligible) else Exit.UNKNOWN


def describe(use: probe.Use, header: bool) -> dict[str, object]:
    volume, segment = use.volume, use.volume.main
    return {
        "name": volume.name,
        "format": volume.format,
        "target": "inlinecrypt" if segment.inline else "crypt",
        "device": segment.disk.node if segment.disk.sectors else None,
        "header": volume.header_state.value if header else None,
        "warning": volume.warning if header else None,
        "cipher": segment.cipher,
        "aes_xts": segment.aes_xts,
        "key_bits": segment.key_bits,
        "sector_size": segment.sector_size,
        "flags": segment.flags,
        "read_only": volume.read_only,
        "suspended": volume.suspended,
        "driver": use.driver or "unknown",
        "ours": use.ours,
        "why_unknown": use.why_unknown,
    }


def describe_block(block: Block) -> dict[str, object]:
    return {
        "name": block.familiar_name,
        "format": volumes.format_of(block.attribute("dm/uuid")),
        "device": next((disk.node for disk in block.beneath if disk.sectors), None),
        **dict.fromkeys(("header", "warning")),
        **dict.fromkeys(("target", "cipher", "aes_xts", "key_bits", "sector_size", "flags")),
        "read_only": block.attribute("ro") == "1",
        "suspended": block.suspended,
        "driver": "unknown",
        "ours": None,
        "why_unknown": NEEDS_ROOT,
    }


def show(report: dict[str, Any]) -> None:
    paths = ", ".join(f"{path['driver']} ({path['priority']})" for path in report["paths"])
    say(f"Paths:        {paths or f'none, as {module.NAME} is not loaded'}")
    say(f"New volumes:  {report['new_volumes'] or 'unknown'}")
    if ahead := report["lookahead"]:
        counts = f"{ahead['found']:,} found, {ahead['missed']:,} missed"
        say(f"Lookahead:    {lookahead.STATES[ahead['state']]} ({counts})")
    if report["fallbacks"] is not None:
        say(f"Fallbacks:    {report['fallbacks']} requests served by software AES")
    say("")
    if not report["volumes"]:
        say("No dm-crypt volume is open." if report["complete"] else "No volume is in sight.")
        return
    rows = []
    for volume in report["volumes"]:
        driver = "dm-inlinecrypt" if volume["target"] == "inlinecrypt" else volume["driver"]
        cells = [volume[key] or "?" for key in ("cipher", "key_bits", "sector_size")]
        flags = [*volume["flags"]] if report["complete"] else ["?"]
        flags += [state for state in ("read_only", "suspended") if volume[state]]
        flags += ["HEADER_LOST"] if volume["warning"] else []
        rows.append([volume["name"], driver, *cells, " ".join(flags) or "-"])
    headers = ("Volume", "Driver", "Cipher", "Key", "Sector", "Flags")
    output.print_table(headers, rows, right=("Key", "Sector"))
