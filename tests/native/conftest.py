# SPDX-License-Identifier: GPL-2.0-only
"""Builds the shipped sources, and gives each test its path and its random numbers."""

import os
import random
import subprocess
from pathlib import Path

import pytest
from shipped import DIRECTIONS, KEY_LENGTHS, PATHS, TOP

SEED = os.environ.get("XTS_AESNI_SEED", "1619")
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())


@pytest.fixture(scope="session", autouse=True)
def build():
    subprocess.run(["make", "-s", "-f", "tests/native/Makefile"], cwd=TOP, check=True)


@pytest.fixture
def rng(request):
    print(f"XTS_AESNI_SEED={SEED}")
    return random.Random(SEED + request.node.name)


def require(path):
    if lacking := PATHS[path] - CPU_FLAGS:
        pytest.skip(f"{path}: this CPU lacks {', '.join(sorted(lacking))}")
    return path


@pytest.fixture(params=PATHS)
def path(request):
    return require(request.param)


@pytest.fixture(params=[name for name in PATHS if name != "soft"])
def simd_path(request):
    return require(request.param)


@pytest.fixture
def aesni():
    return require("sse")


@pytest.fixture(params=DIRECTIONS)
def direction(request):
    return request.param


@pytest.fixture(params=KEY_LENGTHS)
def key(request, rng):
    return rng.randbytes(request.param)
