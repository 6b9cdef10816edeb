# SPDX-License-Identifier: GPL-2.0-only
"""scripts/run-tests must never count a broken suite as passed."""

import pytest

from rig.results import Counts, count

KTAP = """\
KTAP version 1
1..1
    KTAP version 1
    # Subtest: vectors
    1..2
        # Subtest: parameters
        ok 1 first
        ok 2 second # SKIP not whole bytes
    ok 1 parameters
    ok 2 plain
ok 1 vectors
"""
KSELFTEST = """\
TAP version 13
1..2
# TAP version 13
# 1..2
# ok 1 luks1
# not ok 2 luks2
not ok 1 selftests: luks.sh # exit=1
# 1..0 # SKIP no AF_ALG
ok 2 selftests: af_alg # SKIP
"""


@pytest.mark.parametrize(
    "output, expected",
    [
        (KTAP, Counts(2, 0, 1)),
        (KTAP * 2, Counts(4, 0, 2)),
        (KTAP.replace("\n", "\r\n"), Counts(2, 0, 1)),
        ("".join(f"[   1.50] {line}\n" for line in KTAP.splitlines()), Counts(2, 0, 1)),
        (KTAP.replace("ok 1 first", "not ok 1 first"), Counts(1, 1, 1)),
        (KTAP.replace("ok 1 vectors", "not ok 1 vectors"), Counts(2, 1, 1)),
        (KTAP.replace("    ok 2 plain\n", ""), Counts(1, 1, 1)),
        (KSELFTEST, Counts(1, 1, 1)),
        ("ok 1\nok 2\n1..2\n", Counts(2, 0, 0)),
        ("ok 1\nok 2\n", Counts(2, 1, 0)),
        ("1..3\nok 1\n", Counts(1, 1, 0)),
        ("1..1\nok 1\nBail out! no disk\n", Counts(1, 1, 0)),
        ("1..0\n", Counts(0, 1, 0)),
        ("okay\n", Counts(0, 1, 0)),
    ],
)
def test_tap(output, expected):
    assert count("tap", output, 0) == expected


@pytest.mark.parametrize(
    "output, expected",
    [
        ("..\n2 passed in 0.10s\n", Counts(2, 0, 0)),
        ("=== 1 failed, 2 passed, 3 skipped, 2 errors in 61.0s (0:01:01) ===\n", Counts(2, 3, 3)),
        ("1 passed, 1 warning in 1s\n4 passed, 9 deselected in 1s\n", Counts(5, 0, 0)),
        ("9 deselected in 0.10s\n", Counts(0, 1, 0)),
        ("no tests ran in 0.01s\n", Counts(0, 1, 0)),
    ],
)
def test_pytest(output, expected):
    assert count("pytest", output, 0) == expected


def test_exit_status():
    assert count("tap", KTAP, 2) == Counts(2, 1, 1)


def test_only_a_declared_skip_stays_a_skip():
    tally = count("tap", KTAP, 0)
    assert tally.fail_skips(["whole bytes"]) == [] and tally == Counts(2, 0, 1)
    assert tally.fail_skips(["no CPU"]) == ["ok 2 second # SKIP not whole bytes"]
    assert tally == Counts(2, 1, 0)

    lines = "SKIPPED [2] a.py:1: no CPU\nSKIPPED [1] b.py: no tool\n1 passed, 4 skipped in 1s\n"
    tally = count("pytest", lines, 0)
    assert tally.fail_skips(["no CPU"]) == ["b.py: no tool", "no reason given"]
    assert tally == Counts(1, 2, 2)
