# SPDX-License-Identifier: GPL-2.0-only
"""Export a LUKS volume's key as an IEEE 1619 key backup, show one, or open data with one.

A backup opens the data with no header and no passphrase, and changing the passphrase does
not revoke it.  Make a wrapping key with `(umask 077; openssl rand -base64 32 >wrap.key)`.

exit codes: 0 done, 2 an error or a refusal
"""

import argparse
import base64
import hashlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from .. import files, output, system
from ..errors import Error, Exit
from ..luks import header, unlock

if TYPE_CHECKING:
    from ..keybackup.document import Backup

HOLDS_KEYS = True
WRAP_HELP = "the wrapping key: 32 bytes, in Base64"


def configure(parser: argparse.ArgumentParser) -> None:
    choices = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, text: str) -> argparse.ArgumentParser:
        return choices.add_parser(name, help=text, description=text, allow_abbrev=False)

    export = action("export", "Write a LUKS volume's key and scope to a new file.")
    export.set_defaults(action=run_export)
    export.add_argument("device", metavar="DEVICE", type=Path, help="a LUKS device or image")
    export.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=True, help="must not exist yet"
    )
    protection = export.add_mutually_exclusive_group(required=True)
    protection.add_argument("--wrap-key-file", metavar="FILE", type=Path, help=WRAP_HELP)
    protection.add_argument("--plain", action="store_true", help="leave the key unprotected")
    export.add_argument("--comment", metavar="TEXT", default="", help="a note to keep with the key")
    unlock.add_options(export)

    show = action("show", "Print a backup's scope and the SHA-256 of its key, never the key.")
    show.set_defaults(action=run_show)
    show.add_argument("file", metavar="FILE", type=Path, help="the backup")
    show.add_argument("--wrap-key-file", metavar="FILE", type=Path, help=WRAP_HELP)

    open_ = action("open", "Map the data from the backup alone. `cryptsetup close NAME` undoes it.")
    open_.set_defaults(action=run_open)
    open_.add_argument("file", metavar="FILE", type=Path, help="the backup")
    open_.add_argument("device", metavar="DEVICE", type=Path, help="the encrypted device or image")
    open_.add_argument("name", metavar="NAME", help="the name to give it in /dev/mapper")
    open_.add_argument("--wrap-key-file", metavar="FILE", type=Path, help=WRAP_HELP)
    open_.add_argument(
        "--offset",
        metavar="SECTORS",
        type=sectors,
        help="where the data starts, in 512-byte sectors or as in 16MiB (default: as exported)",
    )
    open_.add_argument("--read-write", action="store_true", help="allow writes")

    for subparser in (export, show, open_):
        output.add_json_option(subparser)


def sectors(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,20}) *(?:([KMGT])(?:IB)?)?", text.strip().upper())
    if not match:
        raise argparse.ArgumentTypeError("give 512-byte sectors, or a size in KiB, MiB, GiB or TiB")
    return int(match[1]) * (2 << 10 * "KMGT".index(match[2]) if match[2] else 1)


def run(args: argparse.Namespace) -> int:
    from ..keybackup import wrapping

    args.action(args, wrapping.read_key(args.wrap_key_file) if args.wrap_key_file else None)
    return Exit.OK


def run_export(args: argparse.Namespace, wrapping_key: bytes | None) -> None:
    from ..keybackup import document, source

    # Refuse what can be refused before asking for a passphrase.
    if os.path.lexists(args.output):
        raise Error(f"{args.output} exists, and a backup never replaces a file: name another")
    if not args.output.parent.is_dir():
        raise Error(f"there is no folder {args.output.parent}: create it first")
    source.size_of(args.device)
    unlocker = unlock.Unlocker(args)
    with unlocker.header_on(args.device) as found:
        volume = source.inspect(args.device, found)
        comment = document.make_comment(volume.version, volume.uuid, volume.offset, args.comment)
        holds_header = args.device.samefile(found.path)
        key = unlocker.volume_key(found)
    with files.create(args.output, 0o600) as file:
        if args.plain and os.fstat(file.fileno()).st_mode & 0o077:
            raise Error(
                f"the file system of {args.output} cannot keep a file private: "
                "use --wrap-key-file, or write it elsewhere"
            )
        file.write(document.render(volume.scope, comment, key, wrapping_key))
    describe(args.output, document.read(args.output, wrapping_key), args.json)
    if holds_header and source.may_be_header_alone(args.device, volume):
        output.note(
            f"{args.device} seems to hold no data. If it is a detached header, this backup's "
            "scope is wrong: export the data's device, and give the header with --header"
        )


def run_show(args: argparse.Namespace, wrapping_key: bytes | None) -> None:
    from ..keybackup import document

    describe(args.file, document.read(args.file, wrapping_key), args.json)


def run_open(args: argparse.Namespace, wrapping_key: bytes | None) -> None:
    from ..keybackup import document, mapping

    backup = document.read(args.file, wrapping_key)
    if backup.key is None:
        raise Error(f"the key in {args.file} is wrapped: give --wrap-key-file")
    system.require_root()
    asked = backup.offset if args.offset is None else args.offset
    offset = mapping.place(backup.scope, args.device, asked)
    notes = []
    if backup.uuid and (found := header.uuid_on(args.device)) and found != backup.uuid:
        clash = f"{args.device} is LUKS volume {found}, but {args.file} is for {backup.uuid}"
        if args.read_write:
            raise Error(f"{clash}, so writes could destroy its data: check both names")
        notes.append(f"{clash}: expect to read noise")
    if beyond := mapping.sectors_beyond(backup.scope, args.device, offset):
        notes.append(
            f"the last {beyond} sectors of {args.device} lie past the backup's scope, and are "
            "not mapped: a file system that reaches them is cut short"
        )
    mapping.activate(backup.key, backup.scope, args.device, offset, args.name, args.read_write)
    for note in notes:
        output.note(note)

    path = f"/dev/mapper/{args.name}"
    size = backup.scope.units * backup.scope.unit_bits // 8
    if args.json:
        output.print_json(
            {"path": path, "offset_sectors": offset, "bytes": size, "writable": args.read_write}
        )
    else:
        access = "read-write" if args.read_write else "read-only"
        line = f"{path}: {size} bytes from sector {offset} of {args.device}, {access}"
        print(output.printable(line))


def describe(path: Path, backup: "Backup", as_json: bool) -> None:
    scope = backup.scope
    identity = base64.b64encode(backup.id).decode()
    digest = hashlib.sha256(backup.key).hexdigest() if backup.key else None
    if as_json:
        output.print_json(
            {
                "file": str(path),
                "id": identity,
                "comment": backup.comment,
                "standard": backup.standard,
                "standard_comment": backup.standard_comment,
                "transform": backup.transform,
                "key_bits": backup.key_bits,
                "first_tweak": scope.start,
                "data_unit_bits": scope.unit_bits,
                "data_units": scope.units,
                "offset_sectors": backup.offset,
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
        "Standard": backup.standard,
        "Standard comment": backup.standard_comment,
        "Transform": backup.transform,
        "First tweak": scope.start,
        "Data unit": f"{scope.unit_bits} bits{in_bytes}",
        "Data units": f"{scope.units}{in_all}",
        "Key": f"{backup.key_bits} bits, {'wrapped' if backup.wrapped else 'not wrapped'}",
        "Key SHA-256": digest or "unknown without --wrap-key-file",
    }
    for label, value in rows.items():
        if value is not None:
            print(output.printable(f"{label + ':':<18}{value}"))
