# SPDX-License-Identifier: GPL-2.0-only
"""A file that the command writes appears whole or not at all."""

import errno
import os
import signal
from pathlib import Path

import pytest

from support.command import exit_code
from xts_aesni import errors, files


@pytest.fixture(params=["nameless drafts", "named drafts"])
def path(request, tmp_path, monkeypatch):
    if request.param == "named drafts":
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)  # refused, as on FAT
    return tmp_path / "file"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_file_is_replaced_only_when_asked(path):
    files.write(path, b"first", 0o600, secret=True)
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileExistsError):
        files.write(path, b"second")
    assert contents(path.parent) == {"file": b"first"}
    files.write(path, b"third", replace=True)
    assert contents(path.parent) == {"file": b"third"}


def test_a_link_is_not_followed(path):
    path.symlink_to("elsewhere")
    with pytest.raises(FileExistsError):
        files.write(path, b"text")
    assert os.listdir(path.parent) == ["file"] and path.is_symlink()


def test_a_full_disk_is_named_and_costs_no_earlier_file(path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    path.write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError) as failure:
        files.write(path, b"later", replace=True)
    assert errors.explain(failure.value).startswith(f"{path}: No space left")
    assert contents(path.parent) == {"file": b"earlier"}


def test_a_secret_that_others_could_read_is_not_written(path, monkeypatch):
    monkeypatch.setattr(os, "fstat", lambda _: Path("/").stat())
    with pytest.raises(errors.Error, match="cannot keep a file private"):
        files.write(path, b"key", 0o600, secret=True)
    assert not contents(path.parent)


def test_a_kill_leaves_no_file(path):
    if not (child := os.fork()):
        try:
            os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
            files.write(path, b"key")
        finally:
            os._exit(0)
    assert exit_code(child) == -signal.SIGKILL
    drafts = os.O_TMPFILE == os.O_DIRECTORY
    assert not path.exists() and len(contents(path.parent)) == drafts
    files.write(path, b"key")
    assert path.read_bytes() == b"key"
