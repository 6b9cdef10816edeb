# SPDX-License-Identifier: GPL-2.0-only
"""`make try` leaves the machine and the checkout as it found them."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path
from subprocess import PIPE

import pytest

from support.command import Finished
from support.guest import is_loaded, priorities, sh, stand_in, wait_until, winner

MAKE = shutil.which("make")
MODULES = ("xts_aesni", "xts_aesni_bench", "dm_crypt", "aesni_intel")
SIG_ENFORCE = "/sys/module/module/parameters/sig_enforce"

# An emulated CPU needs minutes to compile, so most tests take the modules that the rig built.
PREBUILT = """
cp "$(modinfo -n xts_aesni)" "$3" && cp "$(modinfo -n xts_aesni_bench)" "$3/bench/module"
"""


def state():
    folders = [Path(os.environ["TMPDIR"]), *map(Path, (".", "src", "bench/module"))]
    return {
        "modules": [module for module in MODULES if is_loaded(module)],
        "priorities": priorities(),
        "files": [sorted(folder.iterdir()) for folder in folders],
    }


@pytest.fixture(scope="module", autouse=True)
def not_loaded():
    sh("rmmod xts_aesni dm_crypt")


@pytest.fixture
def prebuilt(tmp_path):
    (tmp_path / "Makefile").touch()
    return {**stand_in(tmp_path, "make", PREBUILT), "KDIR": str(tmp_path)}


class TryProcess(subprocess.Popen):
    def __init__(self, env, *wrapper):
        super().__init__(
            ["env", "--default-signal=INT", *wrapper, MAKE, "try", "TRY_ARGS=--rounds 1 --json"],
            env={**os.environ, **env},
            stdout=PIPE,
            stderr=PIPE,
            text=True,
            start_new_session=True,
        )

    def has_ended(self):
        return self.poll() is not None

    def finish(self):
        out, err = self.communicate()
        return Finished(self.returncode, out, err)


def attempt(env, *wrapper):
    before = state()
    result = TryProcess(env, *wrapper).finish()
    assert state() == before
    return result


def assert_measured(result):
    assert result.code == 0, result.err
    found = json.loads(result.out)
    assert len(found["disk"]) == 24 and found["conclusion"]["sentence"]
    assert found["drivers"]["ours"].startswith("xts_aesni_")


def assert_stopped(result, *words):
    assert (result.code, result.out) == (2, "")
    assert all(word in result.err for word in words), result.err


@pytest.mark.only_on("6.12")
def test_it_builds_measures_and_unloads():
    assert_measured(attempt({}))


def test_it_stays_below_stock_and_cleans_up_after_ctrl_c(prebuilt):
    before = state()
    process = TryProcess(prebuilt)
    wait_until(lambda: any(Path("/sys/block").glob("dm-*")), process)
    on_top = winner()
    os.killpg(process.pid, signal.SIGINT)

    result = process.finish()
    assert on_top.startswith("xts-aes-")
    assert result.code != 0 and "interrupted" in result.err
    assert state() == before


def test_a_loaded_module_is_measured_and_stays(prebuilt):
    sh("modprobe xts_aesni")
    try:
        result = attempt(prebuilt)
    finally:
        sh("rmmod xts_aesni")
    assert_measured(result)
    assert "loaded already" in result.err


def test_all_that_is_missing_is_named_at_once(tmp_path):
    (tmp_path / "rich.py").write_text("raise ImportError")
    result = attempt({"KDIR": str(tmp_path), "PYTHONPATH": str(tmp_path)})
    assert_stopped(result, f"linux-headers-{os.uname().release} python3-rich")


@pytest.mark.parametrize(
    "make, said",
    [
        ("echo 'error: no luck'; exit 1", "error: no luck"),
        (PREBUILT + 'echo rubbish >"$3/bench/module/xts_aesni_bench.ko"', "bench does not load"),
    ],
    ids=["build", "load"],
)
def test_a_failure_is_explained(prebuilt, tmp_path, make, said):
    assert_stopped(attempt({**prebuilt, **stand_in(tmp_path, "make", make)}), said)


def test_no_root():
    assert_stopped(attempt({}, "setpriv", "--reuid=65534"), "sudo make try")


def test_installed_modules_serve_where_signatures_are_needed(tmp_path):
    (tmp_path / "yes").write_text("Y\n")
    pretend = f'mount --bind {tmp_path}/yes {SIG_ENFORCE} && exec "$@"'
    result = attempt({"KDIR": str(tmp_path)}, "unshare", "--mount", "sh", "-c", pretend, "sh")
    assert_measured(result)
    assert "the installed ones" in result.err


@pytest.mark.own_boot
@pytest.mark.vm("--expect=none")
@pytest.mark.only_on("6.12")
def test_a_kernel_that_wants_signatures(tmp_path):
    Path(SIG_ENFORCE).write_text("Y")
    assert_stopped(attempt({}), "Key was rejected", "xts-aesni doctor")
    assert_stopped(attempt(stand_in(tmp_path, "modinfo", "exit 1")), "Secure Boot", "bench-disk")
