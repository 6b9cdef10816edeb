# SPDX-License-Identifier: GPL-2.0-only
"""Answers fixed in advance: IEEE 1619's, and those that the module checks as it loads."""

import re
import subprocess
from pathlib import Path

import pytest
from shipped import TOP, Transform

ANNEX_B = Path("/usr/share/samples/vectors/ieee1619/annex-b.rsp")


@pytest.fixture(scope="module")
def annex_b():
    cases = []
    for record in ANNEX_B.read_text().split("COUNT")[1:]:
        fields = dict(re.findall(r"(\w+)\s*=\s*(\w+)", record))
        cases.append([bytes.fromhex(fields[name]) for name in ("Key", "i", "PT", "CT")])
    assert len(cases) == 19
    return cases


def test_ieee_1619(path, annex_b):
    for number, (key, iv, plain, cipher) in enumerate(annex_b, 1):
        xts = Transform(path, key)
        for in_place in False, True:
            assert xts.crypt("encrypt", plain, iv, in_place=in_place) == cipher, number
            assert xts.crypt("decrypt", cipher, iv, in_place=in_place) == plain, number


def test_the_load_time_answers_are_what_their_script_prints():
    printed = subprocess.check_output([TOP / "scripts/gen-answers"], text=True)
    assert printed == (TOP / "src/answers.inc").read_text()
