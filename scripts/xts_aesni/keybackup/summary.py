# SPDX-License-Identifier: GPL-2.0-only
"""Print what a backup holds, but never its key."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path

from .. import output
from .document import Backup


def describe(path: Path, backup: Backup, as_json: bool) -> None:
    scope, origin = backup.scope, backup.origin
    identity = base64.b64encode(backup.id).decode()
    transform = f"XTS-AES-{backup.key_bits // 2}"
    digest = hashlib.sha256(backup.key).hexdigest() if backup.key else None
    if as_json:
        output.print_json(
            {
                "file": str(path),
                "id": identity,
                "comment": backup.comment,
                "standard": backup.standard,
                "standard_comment": backup.standard_comment,
                "transform": transform,
                "cipher": scope.cipher,
                "key_bits": backup.key_bits,
                "first_tweak": scope.start,
                "tweak_step": scope.step,
                "data_unit_bits": scope.unit_bits,
                "data_units": scope.units,
                "offset_sectors": origin.offset if origin else None,
                "wrapped": backup.wrapped,
                "key_sha256": digest,
            }
        )
        return

    in_bytes = "" if scope.unit_bits % 8 else f" ({scope.unit_bits // 8} bytes)"
    in_all = "" if scope.unit_bits % 8 else f" ({scope.units * scope.unit_bits // 8} bytes)"
    rows = {
        "File": path,
        "ID": identity,
        "Comment": backup.comment,
        "Standard": backup.standard or "none: xts-aesni's own form",
        "Standard comment": backup.standard_comment,
        "Transform": transform if backup.standard else f"{transform}, as {scope.cipher}",
        "First tweak": scope.start,
        "Tweak step": None if backup.standard else scope.step,
        "Data unit": f"{scope.unit_bits} bits{in_bytes}",
        "Data units": f"{scope.units}{in_all}",
        "Key": f"{backup.key_bits} bits, {'wrapped' if backup.wrapped else 'not wrapped'}",
        "Key SHA-256": digest or "unknown without --wrap-key-file",
    }
    print_rows(rows)


def print_rows(rows: Mapping[str, object]) -> None:
    for label, value in rows.items():
        if value is not None:
            print(output.printable(f"{label + ':':<18}{value}"))
