# SPDX-License-Identifier: GPL-2.0-only
"""No test is forgotten: a new file runs without being listed, and a mistyped one is an error."""

import re
import subprocess
import sys
from textwrap import dedent

import pytest

from rig import guest_tests, suites, tiers
from rig.common import TOP, RigError

SUITE = '# tier: test\n[[suite]]\nname = "a"\ncommand = "true"\nformat = "tap"\nseconds = 1\n'


@pytest.fixture
def load(tmp_path):
    def commands(name, text, tier="test"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        tiers.marks.cache_clear()
        return {suite.name: suite.command for suite in suites.load(tmp_path, tier)}

    return commands


@pytest.mark.parametrize(
    "name, text",
    [
        ("tests/suites/a.toml", SUITE * 2),
        ("tests/suites/a.toml", SUITE + "set = []\n"),
        ("tests/suites/a.toml", SUITE + 'kernels = ["2.6"]\n'),
        ("tests/suites/a.toml", SUITE.replace("test", "tests")),
        ("tests/suites/a.toml", SUITE + 'tier = "check"\n'),
        ("tests/suites/a.toml", SUITE.replace("[[suite]]", "[[suites]]")),
        ("tests/suites/a.toml", SUITE.replace('"a"', "a")),
        ("selftests/a.sh", "#!/bin/bash\n"),
        ("selftests/a.sh", "#!/bin/bash\n# vm test: 6.1\n"),
        ("selftests/a.sh", "#!/bin/bash\n# vm: 6.1, 7.3\n"),
        ("selftests/a.sh", "#!/bin/bash\n# vm: --cpus 2\n"),
        ("selftests/a.sh", "#!/bin/bash\n# tier: test 7.3\n# vm: 6.1\n"),
        ("tests/boot/scenarios/a.sh", "# tier:\n"),
        ("tests/boot/scenarios/a.sh", "# tier: test\n# tier: full\n"),
        ("tests/guest/test_a.py", "# tier: test 5.10\n"),
        ("tests/guest/test_a.py", "import os\n# tier: test\n\ndef test_a(): ...\n"),
        ("tests/guest/test_a.py", "@decorator\n# tier: test\ndef test_a(): ...\n"),
    ],
)
def test_a_mistyped_suite_is_not_dropped(load, name, text):
    with pytest.raises(RigError, match=r"[/_]a\.|named a"):
        load(name, text)


def test_tiers_include_those_before_and_kernels_multiply(load):
    text = SUITE.replace("test", "test 7.3") + 'kernels = ["6.1", "7.3"]\n'
    assert load("tests/suites/a.toml", text, "check") == {}
    assert load("tests/suites/a.toml", text) == {"a-7.3": "kernel=7.3\ntrue"}
    assert {"a-6.1", "a-7.3"} <= {*load("tests/suites/a.toml", text, "full")}


def test_a_name_that_matches_nothing_is_an_error():
    with pytest.raises(RigError, match="nonesuch"):
        suites.select(suites.load(TOP, "full"), ["host", "nonesuch"])


def test_selftests_share_a_boot_unless_they_give_options(load):
    run = "selftests/run-in-vm --kernel 6.12"
    assert load("selftests/library.sh", "# shellcheck shell=bash\n") == {}
    assert load("selftests/new.sh", "#!/bin/bash\n# vm: 6.12\n") == {}
    text = "#!/bin/bash\n# tier: test 6.12\n# vm: 6.1 6.12\n"
    assert load("selftests/new.sh", text) == {"selftests-6.12": f"{run} -- new"}
    text = "#!/bin/bash\n# tier: test\n# vm: 6.12 -- x y\n# vm: 6.12\n"
    text += "# tier: test\n# vm: 6.12 --cpus 2 -- N=1\n"
    assert load("selftests/old.sh", text) == {
        "selftests-6.12": f"{run} -- new old:x,y",
        "selftests-6.12-old": f"{run} --cpus 2 -- N=1 old",
    }
    assert load("selftests/old.sh", text, "full")["selftests-6.12"] == f"{run} -- new old"


def test_a_new_boot_scenario_is_in_the_full_tier(load):
    assert list(load("tests/boot/scenarios/a.sh", "#\n# tier: test\n")) == ["boot-a"]
    assert list(load("tests/boot/scenarios/b_c.sh", "#\n")) == ["boot-a"]
    assert "boot-b-c" in load("tests/boot/scenarios/b_c.sh", "#\n", "full")


def test_a_guest_boots_only_where_it_has_a_test(load):
    assert list(load("tests/guest/deep/test_a.py", "# tier: test 6.12\n")) == ["guest-6.12"]


HOST_TESTS = dedent("""\
    import pytest
    from hypothesis import given, strategies
    def test_plain(): ...
    # tier: test
    @pytest.mark.parametrize("n", [1])
    def test_slow(n): ...
    # tier: full
    @given(strategies.none())
    def test_long(n): ...
""")


@pytest.mark.parametrize(
    "opening, wanted, expected",
    [
        ("", "check", ["plain"]),
        ("", "full", ["long"]),
        ("# tier: test\n", "test", ["plain", "slow"]),
    ],
)
def test_a_host_test_is_in_check_unless_it_says_otherwise(tmp_path, opening, wanted, expected):
    (tmp_path / "test_a.py").write_text(opening + HOST_TESTS)
    command = [sys.executable, "-m", "pytest", "-p", "rig.tiers", f"--tier={wanted}", "--co", "-q"]
    printed = subprocess.check_output([*command, tmp_path], cwd=TOP, text=True)
    assert re.findall(r"::test_([a-z]+)", printed) == expected


GUEST_TESTS = dedent("""\
    # tier: test 6.12
    import pytest
    def test_plain(): ...
    # tier: full
    @pytest.mark.parametrize("n", [1, 2])
    def test_some(n): ...
    # tier: test
    @pytest.mark.only_on("7.3")
    def test_new(): ...
    @pytest.mark.own_boot
    def test_spoils(): ...
""")


@pytest.mark.parametrize(
    "kernel, tier, expected",
    [
        ("6.12", "test", [["plain"], ["spoils"]]),
        ("7.3", "test", [["new"]]),
        ("6.1", "full", [["plain", "some"], ["spoils"]]),
    ],
)
def test_markers_choose_a_guest_tests_boots(tmp_path, kernel, tier, expected):
    path = tmp_path / "test_marked.py"
    path.write_text(GUEST_TESTS)
    found = guest_tests.collect(["-c", "pyproject.toml", f"--rootdir={tmp_path}", str(path)]).found
    del sys.modules[path.stem]
    boots = guest_tests.boots([test for test in found if guest_tests.is_due(test, kernel, tier)])
    names = [guest_tests.names(tests, found) for _, tests in boots]
    assert names == [[f"test_marked.py::test_{name}" for name in boot] for boot in expected]


def test_no_guest_test_runs_on_a_host():
    # --setup-only, so that a broken guard gets no further than a fixture.
    command = [sys.executable, "-m", "pytest", "-q", "--setup-only", "tests/guest"]
    printed = subprocess.check_output(command, cwd=TOP, text=True, env={"PATH": "/nonexistent"})
    assert "SETUP" not in printed and "needs a guest" in printed
