# SPDX-License-Identifier: GPL-2.0-only
"""Fetch a secret from a file, a socket, a keyring, a program or the terminal."""

from __future__ import annotations

import errno
import os
import re
import socket
import subprocess
import sys
import termios
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any, BinaryIO

from .. import files, system
from ..errors import Error
from ..kernel import keyring, waiting
from . import crypttab
from .header import Header

KEY_FILE_LIMIT = 8 * files.MIB  # cryptsetup's, unless it is given a size
LARGEST_SIZE = 1024 * files.MIB
OSDS = Path("/var/lib/ceph/osd")
LUKSMETA_CLEVIS = "cb6e8904-81ff-40da-a84a-07ab9ab5715e"
KEYSCRIPTS = Path("/lib/cryptsetup/scripts")
SECONDS = 60  # for a program or a key server to give a key
MOUNT = 'mount -nro nosuid,nodev,noexec "$0" /tmp && cd /tmp && echo ok && exec >&- 2>&- && read _'
JWE_PARTS = ("protected", "encrypted_key", "iv", "ciphertext", "tag")


class Absent(Error):
    """The device that holds a file is out of reach."""


def key_file(path: str, offset: int = 0, size: int = 0, volume: str = "") -> bytes:
    """As cryptsetup reads it: every byte, or `size` of them, after `offset`."""
    if size > LARGEST_SIZE:
        raise Error(f"a key file size of {size} is over 1 GiB")
    try:
        awaited = "a key on standard input" if path == "-" else f"the key in {path}"
        server = Path(path).is_socket()
        usual = SECONDS if server else waiting.DEFAULT
        with waiting.awaiting(awaited, usual, server), _opened(path, volume) as file:
            if file.seekable():
                file.seek(offset, os.SEEK_CUR)
            else:
                while offset and (skipped := file.read(min(offset, files.MIB))):
                    offset -= len(skipped)
            key = file.read(size or KEY_FILE_LIMIT + 1)
    except OSError as error:
        raise Error(f"cannot read {path} ({error.strerror or error})") from error
    if len(key) > (size or KEY_FILE_LIMIT):
        raise Error(f"{path} is over 8 MiB, and no key file size is given")
    if len(key) < size:
        raise Error(f"{path} is too short")
    return key


@contextmanager
def _opened(path: str, volume: str) -> Iterator[BinaryIO]:
    if path == "-" or not Path(path).is_socket():
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            yield file
        return
    with socket.socket(socket.AF_UNIX) as server:
        # systemd's convention: the client's own address says which volume's key it wants.
        server.bind(f"\0{os.urandom(8).hex()}/cryptsetup/{volume}")
        server.connect(path)
        with server.makefile("rb") as file:
            yield file


@contextmanager
def reachable(place: str, may_mount: bool = True) -> Iterator[str]:
    """A path to a file that crypttab names, which may be on a device that is not mounted."""
    path, device = crypttab.split(place)
    if not device:
        yield path
        return
    if not device.exists():
        raise Absent(f"{device}, which holds {path}, is not connected")
    find = ("--noheadings", "--first-only", "--list", "--output=TARGET", "--source", str(device))
    if mounted := system.run("findmnt", *find, check=False).stdout.rstrip("\n"):
        yield f"{mounted}/{path}"
        return
    if not may_mount:
        raise Absent(f"{device}, which holds {path}, is not mounted")
    # In a namespace that ends with its shell's input, and so even if we are killed.
    command = [system.find("unshare"), "--mount", "sh", "-c", MOUNT, str(device)]
    shell = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT)
    assert shell.stdin and shell.stdout
    with shell.stdin, shell.stdout:
        with waiting.awaiting(f"{device} to be mounted", even_at_terminal=True):
            said = os.fsdecode(shell.stdout.read()).splitlines() or [""]
        if said[-1] != "ok":
            raise Error(f"cannot mount {device} ({said[0]})")
        yield f"/proc/{shell.pid}/cwd/{path}"
    shell.wait()


def from_keyring(name: str) -> bytes:
    """A key named as cryptsetup names one: [KEYRING::][%TYPE:]DESCRIPTION."""
    key = name.partition("::")[2] if name.startswith(("@", "%")) and "::" in name else name
    kind, _, description = key[1:].partition(":") if key.startswith("%") else ("user", "", key)
    if kind == "logon":
        raise Error(f"{name} is a logon key, which no program can read: link it as %user")
    try:
        return keyring.read(kind, description)
    except OSError as error:
        cause = "is in no keyring within reach" if error.errno == errno.ENOKEY else "is unreadable"
        raise Error(f"the key {name} {cause}") from error


def volume_keys(given: Sequence[bytes], entries: Sequence[crypttab.Entry]) -> Iterator[bytes]:
    """Those given, and those that crypttab has had linked into a keyring."""
    yield from given
    for entry in entries:
        if name := entry.options.get("link-volume-key"):
            with suppress(Error):
                yield from_keyring(name)


def from_program(program: str, *args: str, stdin: str = "") -> bytes:
    with waiting.awaiting(program, SECONDS, even_at_terminal=True):
        return system.run(program, *args, stdin=stdin).stdout.encode(errors="surrogateescape")


def clevis_token(token: dict[str, Any]) -> str:
    """`clevis luks pass` would run cryptsetup, which rewrites a damaged copy of the header."""
    if not isinstance(jwe := token.get("jwe"), dict):
        raise Error("its clevis token is damaged")
    return ".".join(str(jwe.get(part, "")) for part in JWE_PARTS)


def clevis_in_luks1(header: Header, slot: int) -> str | None:
    where = ("-d", f"/proc/self/fd/{header.copy}", "-s", str(slot), "-u", LUKSMETA_CLEVIS)
    with suppress(Error):
        if header.version == 1:
            return system.run("luksmeta", "load", *where, pass_fds=[header.copy]).stdout
    return None


def ceph_osd(name: str) -> Path | None:
    """The folder, CLUSTER-NUMBER, of the OSD for which ceph-volume has opened that volume."""
    links = (link for link in OSDS.glob("*-*/block*") if link.is_symlink())
    return next((each.parent for each in links if os.readlink(each) == f"/dev/mapper/{name}"), None)


def ceph(osd: Path) -> bytes:
    """From the cluster's monitors, as ceph-volume gets it."""
    fsid = key_file(f"{osd}/fsid").decode("latin-1").strip()
    if not re.fullmatch(r"[0-9a-f-]{36}", fsid):
        raise Error(f"{osd}/fsid is damaged")
    settings, client = f"/etc/ceph/{osd.name.rpartition('-')[0]}.conf", f"client.osd-lockbox.{fsid}"
    who = (f"--conf={settings}", f"--name={client}", f"--keyring={osd}/lockbox.keyring")
    return from_program("ceph", *who, "config-key", "get", f"dm-crypt/osd/{fsid}/luks").strip()


def keyscript(entry: crypttab.Entry) -> bytes:
    """Run it as Debian's boot scripts do.  It may talk to the terminal."""
    script = KEYSCRIPTS / entry.options["keyscript"]
    device = crypttab.device(entry.source)
    options = (f"{name}={value}" if value else name for name, value in entry.options.items())
    fields = {
        "NAME": entry.name,
        "SOURCE": str(device.resolve()) if device.exists() else entry.source,
        "KEY": entry.key or "none",
        "OPTIONS": ",".join(options),
    }
    unparsed = iter([*entry.start.split(), ",".join(entry.words)])
    environment = {f"_CRYPTTAB_{name}": next(unparsed, "") for name in fields}
    environment |= {f"CRYPTTAB_{name}": text for name, text in fields.items()}
    environment["CRYPTTAB_TRIED"] = "0"
    for name, value in entry.options.items():
        environment[f"CRYPTTAB_OPTION_{name.replace('-', '_')}"] = value or "yes"
    try:
        bounded = waiting.awaiting(f"the keyscript {script}", SECONDS)
        with bounded if waiting.unattended else nullcontext():
            result = subprocess.run(
                [script, fields["KEY"]], stdout=PIPE, env=os.environ | environment
            )
    except OSError as error:
        raise Error(f"cannot run its keyscript {script} ({error.strerror})") from error
    if result.returncode:
        raise Error(f"its keyscript {script} failed with exit status {result.returncode}")
    return result.stdout


def ask(prompt: str, tries: int) -> Iterator[bytes]:
    """A few tries on a terminal, or else one line of standard input."""
    if not os.isatty(0):
        stream, sys.stdin = sys.stdin, None  # if it stays silent, we wait for it only once
        with waiting.awaiting(f"a line of standard input ({prompt.rstrip(': ')})"):
            line = stream.buffer.readline(KEY_FILE_LIMIT) if stream else b""
        sys.stdin = stream
        if line:
            yield line.removesuffix(b"\n")
        return
    for attempt in range(tries):
        if not (line := _typed(f"That did not fit. {prompt}" if attempt else prompt)):
            return
        yield line.removesuffix(b"\n")


def _typed(prompt: str) -> bytes:
    """getpass would refuse what is not in the locale's encoding, and cryptsetup does not."""
    with ExitStack() as stack:
        screen = 2
        with suppress(OSError):
            screen = stack.enter_context(open("/dev/tty", "wb")).fileno()
        before, hidden = termios.tcgetattr(0), termios.tcgetattr(0)
        hidden[3] &= ~termios.ECHO
        try:
            termios.tcsetattr(0, termios.TCSAFLUSH, hidden)
            os.write(screen, os.fsencode(prompt))
            return os.read(0, 4096)
        finally:
            with suppress(OSError, termios.error):  # after a hangup
                termios.tcsetattr(0, termios.TCSAFLUSH, before)
                os.write(screen, b"\n")
