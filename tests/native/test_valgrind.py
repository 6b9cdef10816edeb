# SPDX-License-Identifier: GPL-2.0-only
"""No branch or address depends on a secret, in the code that the proof does not cover."""

import subprocess

from shipped import OUT

LEAK = 99


def valgrind(what):
    command = ["valgrind", "--quiet", f"--error-exitcode={LEAK}", OUT / "secrets", what]
    return subprocess.run(command).returncode


def test_the_key_schedule(aesni):
    assert valgrind("aesni") == 0


def test_the_software_fallback():
    assert valgrind("soft") == 0


def test_a_table_lookup_is_noticed():
    assert valgrind("leaky") == LEAK
