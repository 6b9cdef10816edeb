# SPDX-License-Identifier: GPL-2.0-only
"""Show the driver that each open dm-crypt volume really uses.

Also shows this CPU's paths, the driver that new volumes get, and how many
requests the software fallback has served.  Needs root, and reads no disk.

exit codes: 0 every AES-XTS volume is on xts_aesni, or none is open
            1 an AES-XTS volume is on another driver
            2 an error
            3 the kernel would not tell a volume's driver
"""

import argparse
from pathlib import Path
from typing import Any

from .. import output, volumes
from ..errors import Exit
from ..kernel import default, drivers
from ..volumes import probe

HOLDS_KEYS = True  # a table may hold one
FALLBACKS = Path(f"/sys/module/{drivers.MODULE}/parameters/fallbacks")


def configure(parser: argparse.ArgumentParser) -> None:
    output.add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    sightings = probe.survey(volumes.every())
    paths = [driver for driver in drivers.registered() if driver.ours]
    report = {
        "loaded": bool(paths),
        "paths": [{"driver": path.name, "priority": path.priority} for path in paths],
        "new_volumes": default.driver(),
        "fallbacks": int(FALLBACKS.read_text()) if paths else None,
        "volumes": [describe(sighting) for sighting in sightings],
    }
    if args.json:
        output.print_json(report)
    else:
        show(report)

    for why in {sighting.why_unknown for sighting in sightings}:
        if why:
            output.note(why)
    xts = [sighting for sighting in sightings if sighting.volume.main.aes_xts]
    if strays := [sighting.volume.name for sighting in xts if sighting.ours is False]:
        load = "" if paths else f"`sudo modprobe {drivers.MODULE}`, then "
        output.note(
            f"not on {drivers.MODULE}: {', '.join(strays)}; run {load}`sudo xts-aesni switch --all`"
        )
        return Exit.FINDING
    return Exit.OK if all(sighting.ours for sighting in xts) else Exit.UNKNOWN


def describe(sighting: probe.Sighting) -> dict[str, object]:
    volume, segment = sighting.volume, sighting.volume.main
    return {
        "name": volume.name,
        "format": volume.format,
        "device": segment.backing_node,
        "cipher": segment.cipher,
        "aes_xts": segment.aes_xts,
        "key_bits": segment.key_bits,
        "sector_size": segment.sector_size,
        "flags": segment.flags,
        "read_only": volume.read_only,
        "suspended": volume.suspended,
        "driver": sighting.driver or "unknown",
        "ours": sighting.ours,
        "why_unknown": sighting.why_unknown,
    }


def show(report: dict[str, Any]) -> None:
    paths = ", ".join(f"{path['driver']} ({path['priority']})" for path in report["paths"])
    print(f"Paths:        {paths or f'none, as {drivers.MODULE} is not loaded'}")
    print(f"New volumes:  {report['new_volumes'] or 'unknown'}")
    if report["loaded"]:
        print(f"Fallbacks:    {report['fallbacks']} requests served by software AES")
    print()
    if not report["volumes"]:
        print("No dm-crypt volume is open.")
        return
    rows = []
    for volume in report["volumes"]:
        states = [state for state in ("read_only", "suspended") if volume[state]]
        cells = [volume[key] for key in ("name", "driver", "cipher", "key_bits", "sector_size")]
        rows.append([*cells, " ".join(volume["flags"] + states) or "-"])
    headers = ("Volume", "Driver", "Cipher", "Key", "Sector", "Flags")
    output.print_table(headers, rows, right=("Key", "Sector"))
