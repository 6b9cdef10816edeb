# SPDX-License-Identifier: GPL-2.0-only
"""A machine with no aesni_intel still has a way back."""

from pathlib import Path

import pytest

from support.guest import sh
from support.lab import fill, ours, read, users
from xts_aesni.kernel import drivers


@pytest.fixture
def no_aesni_intel():
    refusal = Path("/etc/modprobe.d/no-aesni-intel.conf")
    refusal.parent.mkdir(exist_ok=True)
    refusal.write_text("install aesni_intel /bin/false\n")
    sh("rmmod aesni_intel")
    drivers.stock()  # before `lab` notes the priorities
    yield
    refusal.unlink()
    sh("modprobe aesni_intel")


def test_switch_to_stock_takes_the_generic_driver(no_aesni_intel, lab, command):
    lab.plain("data", driver=ours())
    before = fill("data")
    result = command("switch data --to stock --json")
    assert (result.code, result.volume("data")["result"]) == (0, "moved"), result
    assert result.json["driver"] in drivers.STOCK_IN_SOFTWARE
    assert (users(), read("data")) == (0, before)
