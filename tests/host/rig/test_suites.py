# SPDX-License-Identifier: GPL-2.0-only
"""No test is forgotten: a new file runs without being listed, and a mistyped one is an error."""

import subprocess
import sys

import pytest

from rig import guest_tests, suites
from rig.common import TOP, RigError

SUITE = '[[suite]]\nname = "a"\ntier = "test"\ncommand = "true"\nformat = "tap"\nseconds = 1\n'


@pytest.fixture
def load(tmp_path):
    def commands(name, text, tier="test"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return {suite.name: suite.command for suite in suites.load(tmp_path, tier)}

    return commands


@pytest.mark.parametrize(
    "name, text",
    [
        ("tests/suites/a.toml", SUITE * 2),
        ("tests/suites/a.toml", SUITE + "set = []\n"),
        ("tests/suites/a.toml", SUITE + 'kernels = ["2.6"]\n'),
        ("tests/suites/a.toml", SUITE.replace('"test"', '"tests"')),
        ("tests/suites/a.toml", SUITE.replace("[[suite]]", "[[suites]]")),
        ("tests/suites/a.toml", SUITE.replace('"a"', "a")),
        ("selftests/a.sh", "#!/bin/bash\n# vm tests: 6.1\n"),
        ("selftests/a.sh", "#!/bin/bash\n# vm test: 6.1, 7.3\n"),
        ("selftests/a.sh", "#!/bin/bash\n# vm test: --cpus 2\n"),
    ],
)
def test_a_mistyped_suite_is_not_dropped(load, name, text):
    with pytest.raises(RigError, match=r"/a\.|named a"):
        load(name, text)


def test_tiers_include_those_before_and_kernels_multiply(load):
    text = SUITE + 'kernels = ["6.1", "7.3"]\n'
    assert load("tests/suites/a.toml", text, "check") == {}
    assert load("tests/suites/a.toml", text, "full") == {
        "a-6.1": "kernel=6.1\ntrue",
        "a-7.3": "kernel=7.3\ntrue",
    }


def test_a_name_that_matches_nothing_is_an_error():
    with pytest.raises(RigError, match="nonesuch"):
        suites.select(suites.load(TOP, "full"), ["host", "nonesuch"])


def test_selftests_share_a_boot_unless_they_give_options(load):
    run = "selftests/run-in-vm --kernel 6.12"
    assert load("selftests/library.sh", "# shellcheck shell=bash\n") == {}
    assert load("selftests/new.sh", "#!/bin/bash\n") == {"selftests-6.12": f"{run} -- new"}
    text = "#!/bin/bash\n# vm test: 6.12 -- x y\n# vm full: 6.12\n# vm test: 6.12 --cpus 2 -- N=1\n"
    assert load("selftests/old.sh", text) == {
        "selftests-6.12": f"{run} -- new old:x,y",
        "selftests-6.12-old": f"{run} --cpus 2 -- N=1 old",
    }
    assert load("selftests/old.sh", text, "full")["selftests-6.12"] == f"{run} -- new old"


def test_a_new_boot_scenario_is_in_the_full_tier(load):
    assert list(load("tests/boot/scenarios/a.sh", "#\n# tier: test\n")) == ["boot-a"]
    assert list(load("tests/boot/scenarios/b_c.sh", "#\n")) == ["boot-a"]
    assert list(load("tests/boot/scenarios/b_c.sh", "#\n", "full")) == ["boot-a", "boot-b-c"]


GUEST_TESTS = """\
import pytest
def test_plain(): ...
@pytest.mark.parametrize("n", [1, pytest.param(2, marks=pytest.mark.full)])
def test_some(n): ...
@pytest.mark.kernels("7.3", only=True)
def test_new(): ...
@pytest.mark.own_boot
def test_spoils(): ...
"""


@pytest.mark.parametrize(
    "kernel, tier, expected",
    [
        ("6.12", "test", [["plain", "some[1]"], ["spoils"]]),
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
