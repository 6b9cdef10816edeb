# SPDX-License-Identifier: GPL-2.0-only
"""Fixtures for status, switch and verify."""


import pytest

from support.command import command as run
from support.guest import priorities, wait_until
from support.lab import Lab, leftovers


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Makes volumes.  Afterwards, checks that the command left the machine as it found it."""
    monkeypatch.chdir(tmp_path)
    before = priorities()
    lab = Lab()
    yield lab
    lab.close()
    assert priorities() == before
    wait_until(lambda: not leftovers())


@pytest.fixture
def command():
    return lambda line: run(*line.split())
