# SPDX-License-Identifier: GPL-2.0-only
"""`xts-aesni doctor` on a real kernel.  tests/boot/ runs it where DKMS has installed the driver."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.guest import sh
from xts_aesni import cli
from xts_aesni.doctor import kernels, pinned, running, signature

pytestmark = pytest.mark.kernels("6.1")

PINNED = "capi:xts_aesni_sse-plain64"
UNLOCK = "--batch-mode --key-file /var/tmp/key --pbkdf pbkdf2 --pbkdf-force-iterations 1000"


def only(check, name):
    (found,) = (each for each in check if each.check == name)
    return found


@pytest.mark.kernels("6.1", "6.12", "7.3")
def test_command_reports_a_driver_that_is_loaded_but_not_installed(capsys):
    assert cli.dispatch(["doctor", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["result"] == "problem"
    assert {check["check"]: check["result"] for check in report["checks"]} == {
        "dkms": "problem",
        **dict.fromkeys(["signature", "fips", "loaded", "priority", "pinned"], "ok"),
    }
    assert "make install" in report["checks"][0]["remedy"]


def test_unloaded_then_outranked_then_mended():
    sh("rmmod xts_aesni")
    assert "modprobe xts_aesni" in only(running.check(), "loaded").remedy

    sh("modprobe xts_aesni priority=200")
    outranked = only(running.check(), "priority")
    assert outranked.result == "problem" and outranked.detail.startswith("xts-aes-")

    sh(f"rmmod xts_aesni && modprobe xts_aesni {re.search('priority=[0-9]+', outranked.remedy)[0]}")
    assert only(running.check(), "priority").result == "ok"


def test_a_volume_on_stock_is_mentioned_and_is_no_problem():
    device = sh("truncate -s 1M /var/tmp/early && losetup --find --show /var/tmp/early").strip()
    table = f"0 2048 crypt aes-xts-plain64 {os.urandom(64).hex()} 0 {device} 0"
    sh("rmmod xts_aesni && dmsetup create early && modprobe xts_aesni", table)
    try:
        finding = only(running.check(), "volumes")
    finally:
        sh(f"dmsetup remove --retry early && losetup -d {device}")
    assert finding.result == "ok" and finding.detail.endswith(": early")


def test_pinned_header_blocks_removal_and_the_remedy_frees_it():
    Path("/var/tmp/key").write_text("passphrase")
    device = sh("truncate -s 4M /var/tmp/disk && losetup --find --show /var/tmp/disk").strip()
    sh(f"cryptsetup luksFormat {UNLOCK} --offset 6144 --cipher {PINNED} --key-size 512 {device}")
    sh(f"cryptsetup open --key-file /var/tmp/key {device} tied; echo intact >/dev/mapper/tied")

    header, volume = pinned.check()
    assert (header.subject, header.result) == (device, "problem")
    assert (volume.subject, volume.result) == ("tied", "problem")
    removal = subprocess.run(["packaging/setup", "release"], capture_output=True, text=True)
    assert removal.returncode == 1 and "without it: tied" in removal.stderr

    sh("cryptsetup close tied")
    removal = subprocess.run(["packaging/setup", "release"], capture_output=True, text=True)
    assert removal.returncode == 1 and f"without it: {device}" in removal.stderr

    sh(f"{header.remedy.partition('sudo ')[2]} {UNLOCK}")
    assert only(pinned.check(), "pinned").result == "ok"
    sh("packaging/setup release")
    assert not Path("/sys/module/xts_aesni").exists()
    sh(f"cryptsetup open --key-file /var/tmp/key {device} free")
    assert sh("head -c 6 /dev/mapper/free") == "intact"
    sh(f"cryptsetup close free && losetup -d {device} && modprobe xts_aesni")


def test_a_damaged_header_is_read_and_not_repaired():
    image = Path("/var/tmp/damaged")
    Path("/var/tmp/key").write_text("passphrase")
    sh(f"truncate -s 4M {image} && cryptsetup luksFormat {UNLOCK} --offset 6144 {image}")
    with image.open("r+b") as file:
        file.seek(16384 + 4096)  # the second copy's metadata
        file.write(b"oops")
    before = image.read_bytes()
    device = sh(f"losetup --find --show {image}").strip()
    assert only(pinned.check(), "pinned").result == "ok"
    sh(f"losetup -d {device}")
    assert image.read_bytes() == before


@pytest.mark.own_boot
def test_signatures_where_they_are_enforced(monkeypatch):
    signature.SIG_ENFORCE.write_text("1")
    finding = only(signature.check([os.uname().release]), "signature")
    assert finding.result == "problem" and "has none" in finding.detail
    assert "setup add xts-aesni" in finding.remedy

    # Debian's key is built in, so its modules stand in for one whose key is enrolled.
    monkeypatch.setattr(kernels, "MODULE", "dm_crypt")
    monkeypatch.setattr(signature, "TAINT", Path("/sys/module/dm_crypt/taint"))
    assert only(signature.check([os.uname().release]), "signature").result == "ok"
