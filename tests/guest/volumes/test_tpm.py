# SPDX-License-Identifier: GPL-2.0-only
"""Volumes that systemd-cryptenroll and clevis have bound to a TPM, which swtpm plays."""

import io
import subprocess
import sys
from pathlib import Path

import pytest

from support.guest import sh, wait_until
from support.lab import QUICK, fill, read, stock, users

pytestmark = [pytest.mark.full, pytest.mark.kernels("6.12", only=True)]

ROOMY = "--offset 4096 --sector-size 512"
TPM = Path("/dev/tpmrm0")


@pytest.fixture
def tpm(lab, monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    # systemd's plugin takes only a TPM that the kernel knows.  The guest's few modules hide the
    # toolbox's whole set, which a second mount of the root shows.
    module = "root/usr/lib/modules/$(uname -r)/kernel/drivers/char/tpm/tpm_vtpm_proxy.ko*"
    sh(f"mkdir root && mount --bind / root && insmod {module} && umount root")
    server = subprocess.Popen("swtpm chardev --vtpm-proxy --tpm2 --tpmstate dir=.".split())

    def unplug():
        server.terminate()
        server.wait()
        wait_until(lambda: not TPM.exists())

    wait_until(TPM.exists)
    yield unplug
    unplug()
    sh("rmmod tpm_vtpm_proxy")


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
    result = command("switch data")
    assert (result.code, result.err, users(), read("data")) == (0, "", 1, data)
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
    assert "token 0 needs a PIN" in command("switch data").err
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1234\n")))
    assert (command("switch data").code, users()) == (0, 1)


def test_clevis_in_luks1(lab, command, tpm):
    sh(f"cryptsetup luksFormat -q --type luks1 {QUICK} -d key {lab.image('data', 4)}")
    key = exported(command, "-d key")
    bind()
    assert exported(command) == key
