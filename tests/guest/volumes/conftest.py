# SPDX-License-Identifier: GPL-2.0-only

import pytest

from support.command import command as run
from xts_aesni.luks import crypttab
from xts_aesni.tune import note


@pytest.fixture
def own_files(tmp_path, monkeypatch):
    monkeypatch.setattr(note, "NOTES", tmp_path / "notes")
    monkeypatch.setattr(crypttab, "PATH", tmp_path / "crypttab")


@pytest.fixture
def command():
    return lambda line: run(*line.split())
