# SPDX-License-Identifier: GPL-2.0-only
"""Print what a backup holds, but never its key."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path

from .. import output
from .document import Backup


def describe(path: Path, backup: Backup, as_json: bool) -> None:
    scope, origin = backup.scope, backup.origin
    fields = {
        "file": str(path),
        "id": base64.b64encode(backup.id).decode(),
        "comment": backup.comment,
        "standard": backup.standard,
        "standard_comment": backup.standard_comment,
        "transform": f"XTS-AES-{backup.key_bits // 2}",
        "cipher": scope.cipher,
        "key_bits": backup.key_bits,
        "first_tweak": scope.start,
        "tweak_step": scope.step,
        "data_unit_bits": scope.unit_bits,
        "data_units": scope.units,
        "offset_sectors": origin.offset if origin else None,
        "wrapped": backup.wrapped,
        "key_sha256": hashlib.sha256(backup.key).hexdigest() if backup.key else None,
    }
    if as_json:
        return output.print_json(fields)
    bits, units = scope.unit_bits, scope.units
    each, in_all = ("" if bits % 8 else f" ({count * bits // 8} bytes)" for count in (1, units))
    rows = {
        "File": path,
        "ID": fields["id"],
        "Comment": backup.comment,
        "Standard": backup.standard or "none: xts-aesni's own form",
        "Standard comment": backup.standard_comment,
        "Transform": f"{fields['transform']}, as {scope.cipher}",
        "First tweak": scope.start,
        "Tweak step": scope.step,
        "Data unit": f"{bits} bits{each}",
        "Data units": f"{units}{in_all}",
        "Key": f"{backup.key_bits} bits, {'wrapped' if backup.wrapped else 'not wrapped'}",
        "Key SHA-256": fields["key_sha256"] or "unknown without --wrap-key-file",
    }
    print_rows(rows)


def print_rows(rows: Mapping[str, object]) -> None:
    for label, value in rows.items():
        if value is not None:
            output.say(f"{label + ':':<18}{value}")
