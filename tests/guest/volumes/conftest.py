# SPDX-License-Identifier: GPL-2.0-only
"""Fixtures for status, switch and verify.  These tests need a guest: they unload drivers."""

import json
import signal
from typing import NamedTuple

import pytest

from support.lab import Lab, leftovers, priorities, wait_for
from xts_aesni import cli, signals


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def volume(self, name):
        return next(volume for volume in self.json["volumes"] if volume["name"] == name)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Makes volumes.  Afterwards, checks that the command left the machine as it found it."""
    monkeypatch.chdir(tmp_path)
    before = priorities()
    lab = Lab()
    yield lab
    lab.close()
    assert priorities() == before
    wait_for(lambda: not leftovers())


@pytest.fixture
def command(capsys):
    """Runs xts-aesni in this process, as Python is slow to start under emulation."""

    def run(line):
        capsys.readouterr()
        code = cli.main(line.split())
        return Result(code, *capsys.readouterr())

    handlers = {number: signal.getsignal(number) for number in signals.STOPS}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
