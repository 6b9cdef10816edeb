# SPDX-License-Identifier: GPL-2.0-only
"""Reading the system's files and those that users hand us, and the one way to write a file."""

from __future__ import annotations

import errno
import json
import os
from contextlib import ExitStack
from pathlib import Path

from . import signals
from .errors import Error

MIB = 1 << 20


def read(path: Path, limit: int, kind: str) -> bytes:
    with path.open("rb") as file:
        # A pipe or a device has no size to go by, so the read is bounded too.
        if os.fstat(file.fileno()).st_size <= limit and len(data := file.read(limit + 1)) <= limit:
            return data
    raise Error(f"{path}: larger than {limit // MIB} MiB, the limit for {kind}")


def text(path: Path | str) -> str:
    """Of the kernel's or the system's.  Empty where the machine lacks what it describes."""
    try:
        return os.fsdecode(Path(path).read_bytes()).strip()
    except FileNotFoundError:
        return ""


def decode(data: bytes) -> str:
    """Text with Unix line ends, from UTF-8, -16 or -32, with or without a BOM.

    Only comments may hold more than ASCII, so a stray byte is no reason to refuse a file.
    """
    found = data.decode(json.detect_encoding(data), errors="replace")
    return found.replace("\r\n", "\n").replace("\r", "\n")


def write(
    path: Path, content: bytes, mode: int = 0o666, *, replace: bool = False, secret: bool = False
) -> None:
    """Make a file appear whole or not at all, and outlast a power cut.  An OSError names `path`.

    A `secret` is refused where the file system ignores `mode`.
    """
    draft = path.with_name(f".xts-aesni-draft-{os.urandom(8).hex()}")
    try:
        with signals.uninterrupted(), ExitStack() as stack:
            try:  # with no name, so that a kill leaves nothing
                descriptors = os.open("/proc/self/fd", os.O_PATH)
                stack.callback(os.close, descriptors)
                number = os.open(path.parent, os.O_WRONLY | os.O_TMPFILE, mode)
            except OSError:  # FAT and NFS have no such files
                number = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            stack.callback(draft.unlink, missing_ok=True)
            file = stack.enter_context(open(number, "wb"))
            if secret and os.fstat(number).st_mode & 0o077:
                raise Error(f"the file system of {path} cannot keep a file private: name another")
            file.write(content)
            file.flush()
            os.fsync(number)
            if not draft.exists():
                os.link(str(number), draft if replace else path, src_dir_fd=descriptors)
            elif not replace and os.path.lexists(path):
                raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
            if draft.exists():
                draft.replace(path)
            _sync(path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _sync(folder: Path) -> None:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL):  # a drop box, or a network's folder
            raise
