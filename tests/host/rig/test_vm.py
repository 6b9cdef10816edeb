# SPDX-License-Identifier: GPL-2.0-only
# tier: test
"""Each of the VM runner's guards fails a real guest whose command succeeds."""

import subprocess

from rig.common import SCRIPTS


def vm(*arguments):
    command = [SCRIPTS / "vm", "--kernel", "6.1", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def assert_refused(done, reason):
    assert done.returncode == 2 and reason in done.stderr, done.stderr


def test_output_and_status_come_back_and_the_driver_may_be_unloaded():
    script = 'modprobe xts_aesni && rmmod xts_aesni && echo "$1 $XTS_AESNI_EMULATED"; exit 7'
    done = vm("--", "sh", "-c", f"sleep 999 & {script}", "sh", "it's $HOME")
    assert (done.returncode, done.stdout) == (7, "it's $HOME 1\n"), done.stderr


def test_a_guest_that_stops_early():
    done = vm("--", "sh", "-c", "echo 'vm-report: status 0'; busybox reboot -f")
    assert_refused(done, "did not run the command")


def test_a_kernel_warning():
    done = vm("--modules", "tests/host/rig/warn", "--", "modprobe", "xts_aesni_warn")
    assert_refused(done, "logged a warning")
    assert "planted" in done.stderr


# tier: full
def test_a_warning_that_never_reached_the_console():
    script = "dmesg -n 1 && modprobe xts_aesni_warn"
    done = vm("--modules", "tests/host/rig/warn", "--", "sh", "-c", script)
    assert_refused(done, "tainted itself")


# tier: full
def test_a_missing_path_by_default():
    done = vm("--append", "clearcpuid=vaes", "--", "true")
    assert_refused(done, "did not register: vaes256\n")


def test_a_timeout():
    assert_refused(vm("--timeout", "1", "--", "sleep", "999"), "timed out")


def test_another_cpu_has_no_default_paths():
    assert_refused(vm("--cpu", "Westmere", "--", "true"), "--expect")
