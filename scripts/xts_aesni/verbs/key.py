# SPDX-License-Identifier: GPL-2.0-only
"""Back up a LUKS volume's key as IEEE 1619 says, and recover its data or header from that.

A backup opens the data with no header and no passphrase, and changing the passphrase does
not revoke it.  Make a wrapping key with `(umask 077; openssl rand -base64 32 >wrap.key)`.

exit codes: 0 done, 1 export wrote a backup that it could not check, 2 an error or a refusal
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import output, system
from ..arguments import integer
from ..errors import Error, Exit
from ..kernel import blocks, waiting
from ..kernel.mapper import SECTOR
from ..keybackup import document, export, named, plain_volume, plaintext, restore, summary, wrapping
from ..luks import header, unlock
from ..luks.container import Container
from ..volumes import Volume

HOLDS_KEYS = True
WRAP_HELP = "the wrapping key: 32 bytes, in Base64"
COSTS = ("pbkdf", "pbkdf-memory", "pbkdf-force-iterations")
BYTES_IN = {None: SECTOR, "K": 1024, "M": 1024**2, "G": 1024**3, "T": 1024**4}


def configure(parser: argparse.ArgumentParser) -> None:
    choices = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, text: str) -> argparse.ArgumentParser:
        return choices.add_parser(name, help=text, description=text, allow_abbrev=False)

    export = action("export", "Write a LUKS volume's key and scope to a new file.")
    export.set_defaults(action=run_export)
    export.add_argument(
        "volume",
        metavar="VOLUME",
        help="its name, device or image, a logical volume on it, or a mount point",
    )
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
    add_backup_and_device(open_)
    open_.add_argument("name", metavar="NAME", help="the name to give it in /dev/mapper")
    open_.add_argument("--read-write", action="store_true", help="allow writes")

    restore = action("restore", "Write a new LUKS header around the key. The data is not touched.")
    restore.set_defaults(action=run_restore)
    add_backup_and_device(restore)
    add = restore.add_argument
    add("-d", "--key-file", metavar="FILE", help="the new passphrase (- is standard input)")
    add("--replace-header", action="store_true", help="overwrite a good header or other content")
    place = restore.add_mutually_exclusive_group().add_argument
    place("--header", metavar="FILE", type=Path, help="write a detached header, and not to DEVICE")
    place("--save", metavar="FILE", type=Path, help="keep what is overwritten here, not in .")
    text, count = "as for cryptsetup luksFormat", integer(1, 2**32 - 1)
    add("--pbkdf", choices=("argon2id", "argon2i", "pbkdf2"), help=text)
    add("--pbkdf-memory", metavar="KIB", type=count, help=text)
    add("--pbkdf-force-iterations", metavar="N", type=count, help=text)

    for subparser in (export, show, open_, restore):
        waiting.add_option(subparser)
        output.add_json_option(subparser)


def add_backup_and_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="the backup")
    parser.add_argument("device", metavar="DEVICE", type=Path, help="the encrypted device or image")
    parser.add_argument("--wrap-key-file", metavar="FILE", type=Path, help=WRAP_HELP)
    parser.add_argument(
        "--offset",
        metavar="SECTORS",
        type=sectors,
        help="where the data starts, in 512-byte sectors or as in 16MiB (default: as exported)",
    )
    parser.add_argument(
        "--force", action="store_true", help="go on though blkid recognises nothing in the data"
    )


def sectors(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,20}) *(?:([KMGT])(?:IB)?)?", text.strip().upper())
    if not match:
        raise argparse.ArgumentTypeError("give 512-byte sectors, or a size in KiB, MiB, GiB or TiB")
    return int(match[1]) * BYTES_IN[match[2]] // SECTOR


def run(args: argparse.Namespace) -> int:
    import cryptography  # noqa: F401 - to miss it now, and not half way

    # The volumes concerned.  Whoever is refused may well try again with them closed.
    args.met = named.opened_on(args.device) if "device" in args else []
    try:
        if "volume" in args:
            (offer := unlock.Offer(args)).read_keys()
            args.met = [named.find(args.volume, offer)]
        args.action(args, wrapping.read_key(args.wrap_key_file) if args.wrap_key_file else None)
    except (Error, OSError) as error:
        warn(args.met, unless_in=str(error))
        raise
    return Exit.OK


def warn(met: Sequence[Container], unless_in: str = "") -> None:
    for volume in met:
        if isinstance(volume, Volume) and volume.warning and volume.warning not in unless_in:
            output.note(f"{volume.name}: {volume.warning}")


def require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise Error(f"{path} exists, and `key` never replaces a file: name another")
    if not path.parent.is_dir():
        raise Error(f"there is no folder {path.parent}: create it first")


def run_export(args: argparse.Namespace, wrapping_key: bytes | None) -> None:
    require_new(args.output)  # before asking for a passphrase
    (volume,) = args.met
    backup = export.write(volume, args.output, args.comment, wrapping_key)
    summary.describe(args.output, backup, args.json)
    export.check(volume, backup)
    warn(args.met)  # a backup alone mends nothing


def run_show(args: argparse.Namespace, wrapping_key: bytes | None) -> None:
    summary.describe(args.file, document.read(args.file, wrapping_key), args.json)


def read_and_place(
    args: argparse.Namespace, wrapping_key: bytes | None
) -> tuple[document.Backup, bytes, int]:
    """The backup, its key, and the sector of the device at which its scope starts."""
    backup = document.read(args.file, wrapping_key)
    if backup.key is None:
        raise Error(f"the key in {args.file} is wrapped: give --wrap-key-file")
    asked = backup.origin.offset if args.offset is None and backup.origin else args.offset
    return backup, backup.key, plain_volume.place(backup.scope, args.device, asked)


def run_open(args: argparse.Namespace, wrapping_key: bytes | None) -> None:
    system.require_root()
    backup, key, offset = read_and_place(args, wrapping_key)
    notes, found, other = [], None, None
    try:
        found = Container(args.device, unlock.Offer()).luks_uuid
        other = plaintext.other_content(args.device)
    except header.Unreadable:
        notes.append(f"the header on {args.device} gives I/O errors: copy the data off this disk")
    if found and backup.origin and found != backup.origin.uuid:
        clash = f"{args.device} is LUKS volume {found}, but {args.file} is for {backup.origin.uuid}"
        if args.read_write:
            raise Error(f"{clash}, so writes could destroy its data: check both names")
        notes.append(clash)
    content = plaintext.recognise(key, backup.scope, args.device, offset)
    # A new file system may leave enough of the old volume for blkid.
    if other or not content:
        doubt = f"{args.device} holds {other}" if other else plaintext.doubt(args.device, offset)
        if args.read_write and not args.force:
            confirm(doubt)
        else:
            notes.append(doubt)
    if beyond := blocks.size_of(args.device) // SECTOR - offset - backup.scope.sectors:
        notes.append(
            f"the last {beyond} sectors of {args.device} lie past the backup's scope, and are "
            "not mapped: a file system that reaches them is cut short"
        )
    plain_volume.activate(key, backup.scope, args.device, offset, args.name, args.read_write)
    for note in notes:
        output.note(note)

    path, size = f"/dev/mapper/{args.name}", backup.scope.sectors * SECTOR
    if args.json:
        where = {"path": path, "offset_sectors": offset, "bytes": size}
        output.print_json({**where, "writable": args.read_write, "content": content})
    else:
        access = "read-write" if args.read_write else "read-only"
        line = f"{path}: {size} bytes from sector {offset} of {args.device}, {access}"
        output.say(f"{line}, holding {content}" if content else line)


def confirm(doubt: str) -> None:
    if os.isatty(0):
        output.note(doubt)
        print("Writes could destroy data. Allow them? [y/N] ", end="", file=sys.stderr, flush=True)
        if os.read(0, 4096).strip().lower() in (b"y", b"yes"):
            return
    raise Error(
        f"{doubt}. Writes could destroy data, so nothing was mapped: "
        "leave out --read-write to look first, or give --force"
    )


def run_restore(args: argparse.Namespace, wrapping_key: bytes | None) -> None:
    backup, key, offset = read_and_place(args, wrapping_key)
    plan = restore.plan(backup, offset)
    costs = {f"--{name}": getattr(args, name.replace("-", "_")) for name in COSTS}
    options = [f"{name}={value}" for name, value in costs.items() if value]
    request = restore.Request(backup, key, args.device, plan, args.key_file, options, args.force)
    if args.header or args.save:
        require_new(args.header or args.save)
    if args.header:
        content, saved = restore.detached(request, args.header), None
    else:
        content, saved = restore.in_place(request, args.save, args.replace_header)

    if args.json:
        where = {"device": str(args.device), "header": str(args.header or args.device)}
        made = {"version": plan.version, "uuid": plan.uuid, "offset_sectors": offset}
        output.print_json({**where, **made, "content": content, "saved": saved and str(saved)})
        return
    undo = shlex.join(["dd", f"if={saved}", f"of={args.device}", "conv=notrunc,fsync"])
    rows = {
        "Header": f"LUKS{plan.version}, in {args.header or args.device}",
        "UUID": plan.uuid,
        "Data": f"{content or 'not recognised'}, from sector {offset} of {args.device}",
        "Overwritten": saved and f"kept in {saved}",
        "To undo": saved and undo,
    }
    summary.print_rows(rows)
    output.note("the new header has one passphrase: add other keys, tokens and flags again")
