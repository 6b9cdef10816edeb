# SPDX-License-Identifier: GPL-2.0-only
"""Volumes that systemd-cryptenroll and clevis have bound to a TPM, which swtpm plays."""

import io
import os
import subprocess
import sys
import tty
from pathlib import Path

import pytest

from support.guest import sh
from support.lab import QUICK, fill, read, stock, users

pytestmark = pytest.mark.only_on("6.12")

ROOMY = "--offset 4096 --sector-size 512"
TPM = Path("/dev/tpmrm0")
GET_RANDOM = bytes.fromhex("80010000000c0000017b0008")


@pytest.fixture
def tpm(lab, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    # systemd's plugin takes only a TPM that sysfs lists.  A terminal stands in for its device,
    # as the kernel's own proxy gives up on a guest that is slow to answer.
    sh(f"mkdir -p class/block class/tpmrm/{TPM.name}")
    sh("mount --bind /sys/class/block class/block && mount --rbind class /sys/class")
    lab.callback(sh, "umount /sys/class/block /sys/class class/block")
    chip, device = os.openpty()
    lab.callback(os.close, device)
    tty.setraw(device)
    TPM.symlink_to(os.ttyname(device))
    options = f"--tpm2 --fd {chip} --tpmstate dir=. --flags not-need-init,startup-clear"
    options += " --seccomp action=none"  # User-Mode Linux has no such filters
    # swtpm owns the terminal, which would otherwise become ours, and hang up on us.
    line = f"setsid --ctty swtpm chardev {options}"
    server = subprocess.Popen(line.split(), stdin=device, pass_fds=[chip])
    os.close(chip)

    def unplug():
        server.kill()
        server.wait()
        TPM.unlink(missing_ok=True)

    lab.callback(unplug)
    os.write(device, GET_RANDOM)  # wait until it answers
    assert os.read(device, 4096)
    return unplug


def enroll(options=""):
    sh(f"systemd-cryptenroll --unlock-key-file key --tpm2-device {TPM} {options} data.img")


def bind():
    sh("clevis luks bind -y -k key -d data.img tpm2 {}")


def exported(command, options=""):
    Path("backup").unlink(missing_ok=True)
    result = command(f"key export data.img -o backup --plain --json {options}")
    assert result.code == 0, result.err
    return result.json["key_sha256"]


@pytest.mark.parametrize(
    ("seal", "cause"), [(enroll, "systemd-tpm2, gave no key"), (bind, "clevis failed")]
)
def test_the_tpm_unlocks_until_it_is_gone(lab, command, tpm, seal, cause):
    lab.format("data", ROOMY, 3)
    key = exported(command, "-d key")
    seal()
    lab.open("data", driver=stock())
    data = fill("data")
    result = command("switch data --timeout 300")
    assert (users(), read("data")) == (1, data), result.err
    Path("wrong").write_text("wrong")
    assert exported(command, "-d wrong") == key

    tpm()
    result = command("switch data --to stock")
    assert (result.code, users()) == (2, 1) and cause in result.err


def test_a_pin(lab, command, tpm, monkeypatch):
    lab.format("data", ROOMY, 3)
    monkeypatch.setenv("NEWPIN", "1234")
    enroll("--tpm2-with-pin=yes")
    lab.open("data", driver=stock())
    assert "token 0 needs a PIN" in command("switch data --timeout 300").err
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1234\n")))
    result = command("switch data --timeout 300")
    assert users() == 1, result.err


def test_clevis_in_luks1(lab, command, tpm):
    sh(f"cryptsetup luksFormat -q --type luks1 {QUICK} -d key {lab.image('data', 4)}")
    key = exported(command, "-d key")
    bind()
    assert exported(command) == key
