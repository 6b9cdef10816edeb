# SPDX-License-Identifier: GPL-2.0-only
"""What `status` found, in Prometheus's text format."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import output

Sample = tuple[Mapping[str, object], object]  # labels and a value, which is None if unknown

LOST = {"found": False, "lost": True}
INFO_LABELS = ("format", "device", "cipher", "key_bits", "sector_size", "driver")


def lines(report: Mapping[str, Any]) -> Iterator[str]:
    def one(value: object) -> list[Sample]:
        return [({}, value)]

    def each(field: str, volumes: Sequence[Mapping[str, Any]]) -> list[Sample]:
        return [({"volume": volume["name"]}, volume[field]) for volume in volumes]

    volumes, ahead = report["volumes"], report["lookahead"] or {}
    eligible = [volume for volume in volumes if volume["aes_xts"] and volume["target"] == "crypt"]
    sides = [volume["ours"] for volume in eligible]
    paths = [({"driver": path["driver"]}, path["priority"]) for path in report["paths"]]
    default = [({"driver": name}, 1) for name in [report["new_volumes"]] if name]

    yield from _metric("loaded", "Whether the module is loaded.", one(report["loaded"]))
    yield from _metric("module_outdated", "Whether a newer is installed.", one(report["outdated"]))
    yield from _metric("path_priority", "The priority of each path on this CPU.", paths)
    yield from _metric("new_volumes_info", "The driver that new volumes get.", default)
    yield from _metric("fallbacks_total", "Requests served in software.", one(report["fallbacks"]))
    yield from _metric(
        "lookahead_state",
        "Lookahead's state: finding, idle, blind or off.",
        [({"state": ahead.get("state")}, 1 if ahead else None)],
    )
    yield from _metric("lookahead_found_total", "Next pages found.", one(ahead.get("found")))
    yield from _metric("lookahead_missed_total", "Next pages missed.", one(ahead.get("missed")))
    yield from _metric(
        "volumes",
        "AES-XTS volumes, by the driver that they are on.",
        [
            ({"on": name}, sides.count(side) if report["complete"] else None)
            for name, side in (("ours", True), ("other", False), ("unknown", None))
        ],
    )
    yield from _metric("volume_ours", "Whether a volume is on xts_aesni.", each("ours", eligible))
    yield from _metric("volume_suspended", "Whether it is suspended.", each("suspended", volumes))
    yield from _metric(
        "volume_header_lost",
        "Whether its LUKS header is lost. If so, do not close it or reboot.",
        [({"volume": v["name"]}, LOST.get(v["header"])) for v in volumes],
    )
    yield from _metric("volume_info", "An open volume.", [(_labels(v), 1) for v in volumes])


def _labels(volume: Mapping[str, Any]) -> dict[str, object]:
    flags = " ".join(volume["flags"] or ())
    return {"volume": volume["name"], **{key: volume[key] for key in INFO_LABELS}, "flags": flags}


def _metric(name: str, meaning: str, samples: Sequence[Sample]) -> Iterator[str]:
    known = [(labels, value) for labels, value in samples if isinstance(value, int)]
    if known:
        yield f"# HELP xts_aesni_{name} {meaning}"
        yield f"# TYPE xts_aesni_{name} {'counter' if name.endswith('_total') else 'gauge'}"
    for labels, value in known:
        pairs = ",".join(f"{key}={_quoted(text)}" for key, text in labels.items() if text)
        yield f"xts_aesni_{name}{f'{{{pairs}}}' if pairs else ''} {value:d}"


def _quoted(value: object) -> str:
    """Once a text is printable, JSON escapes just what Prometheus does."""
    return json.dumps(output.printable(str(value)), ensure_ascii=False)
