# SPDX-License-Identifier: GPL-2.0-only
"""What `status` found, in Prometheus's text format."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from .. import output

SIDES = {"ours": True, "other": False, "unknown": None}
LOST = {"found": False, "lost": True}
INFO_LABELS = ("format", "device", "cipher", "key_bits", "sector_size", "driver")


def lines(report: Mapping[str, Any]) -> Iterator[str]:
    for name, meaning, found in _metrics(report):
        samples = found if isinstance(found, list) else [({}, found)]
        if known := [(labels, value) for labels, value in samples if value is not None]:
            yield f"# HELP xts_aesni_{name} {meaning}"
            yield f"# TYPE xts_aesni_{name} {'counter' if name.endswith('_total') else 'gauge'}"
        for labels, value in known:
            pairs = ",".join(f"{key}={_quoted(text)}" for key, text in labels.items() if text)
            yield f"xts_aesni_{name}{f'{{{pairs}}}' if pairs else ''} {value:d}"


def _metrics(report: Mapping[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each with its value, or with a list of labels and values.  One that is unknown is None."""
    volumes, ahead, new = report["volumes"], report["lookahead"] or {}, report["new_volumes"]
    yield "loaded", "Whether the module is loaded.", report["loaded"]
    yield "module_outdated", "Whether a newer is installed.", report["outdated"]
    paths = [({"driver": path["driver"]}, path["priority"]) for path in report["paths"]]
    yield "path_priority", "The priority of each path on this CPU.", paths
    yield "new_volumes_info", "The driver that new volumes get.", new and [({"driver": new}, 1)]
    yield "fallbacks_total", "Requests served in software.", report["fallbacks"]
    state = [({"state": ahead["state"]}, 1)] if ahead else None
    yield "lookahead_state", "Lookahead's state: finding, idle, blind or off.", state
    yield "lookahead_found_total", "Next pages found.", ahead.get("found")
    yield "lookahead_missed_total", "Next pages missed.", ahead.get("missed")

    each = [({"volume": volume["name"]}, volume) for volume in volumes]
    ours = [(name, v["ours"]) for name, v in each if v["aes_xts"] and v["target"] == "crypt"]
    if report["complete"]:
        counts = [({"on": on}, sum(side is SIDES[on] for _, side in ours)) for on in SIDES]
        yield "volumes", "AES-XTS volumes, by the driver that they are on.", counts
    yield "volume_ours", "Whether a volume is on xts_aesni.", ours
    yield "volume_suspended", "Whether it is suspended.", [(n, v["suspended"]) for n, v in each]
    urgent = "Whether its LUKS header is lost. If so, do not close it or reboot."
    yield "volume_header_lost", urgent, [(name, LOST.get(v["header"])) for name, v in each]
    yield "volume_info", "An open volume.", [(_labels(volume), 1) for volume in volumes]


def _labels(volume: Mapping[str, Any]) -> dict[str, object]:
    flags = " ".join(volume["flags"] or ())
    return {"volume": volume["name"], **{key: volume[key] for key in INFO_LABELS}, "flags": flags}


def _quoted(value: object) -> str:
    """Once a text is printable, JSON escapes just what Prometheus does."""
    return json.dumps(output.printable(str(value)), ensure_ascii=False)
