# SPDX-License-Identifier: GPL-2.0-only
"""These tests change the kernel.  Keep them off a host, and start each file from one state."""

import os
import subprocess
from pathlib import Path

import pytest

from support.guest import devices, priorities, sh, wait_until
from support.lab import Lab


def pytest_runtest_setup():
    if "XTS_AESNI_GUEST" not in os.environ:
        pytest.skip("needs a guest: use tests/guest/run")


@pytest.fixture(scope="module", autouse=True)
def same_start():
    # The selftests run the kernel's self-tests, which take seconds for each instance here.
    Path("/sys/module/cryptomgr/parameters/notests").write_text("Y")
    sh("modprobe -a loop dm_crypt aesni_intel xts_aesni")
    yield
    try:
        wait_until(lambda: not devices(), seconds=20)
    except AssertionError:
        left = devices()
        subprocess.run("dmsetup remove_all; losetup -D; rmmod brd", shell=True)
        pytest.fail(f"this file's tests left devices behind: {left}")


@pytest.fixture
def same_priorities():
    before = priorities()
    yield
    assert priorities() == before


@pytest.fixture
def lab(tmp_path, monkeypatch, same_priorities):
    """Makes volumes.  Afterwards, checks that the command left the machine as it found it."""
    monkeypatch.chdir(tmp_path)
    with Lab() as lab:
        yield lab
    wait_until(lambda: not devices())
