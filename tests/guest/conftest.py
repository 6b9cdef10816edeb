# SPDX-License-Identifier: GPL-2.0-only
"""These tests change the kernel.  Keep them off a host, and start each file from one state."""

import os
import subprocess
from pathlib import Path

import pytest

from support.guest import sh, wait_until


def pytest_runtest_setup():
    if "XTS_AESNI_GUEST" not in os.environ:
        pytest.skip("needs a guest: use tests/guest/run")


def devices():
    blocks = Path("/sys/block")
    return [*blocks.glob("dm-*"), *blocks.glob("loop*/loop"), *blocks.glob("ram*")]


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
