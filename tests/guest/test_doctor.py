# SPDX-License-Identifier: GPL-2.0-only
"""`xts-aesni doctor` on a real kernel.  tests/boot/ runs it where DKMS has installed the driver."""

import json
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

from support import TOP
from support.guest import sh
from support.lab import stock
from xts_aesni import cli, volumes
from xts_aesni.doctor import signature
from xts_aesni.kernel import module
from xts_aesni.verbs import doctor
from xts_aesni.volumes import probe

SETUP = TOP / "packaging/setup"
PINNED = "capi:xts_aesni_sse-plain64"
UNLOCK = "--batch-mode --key-file key --pbkdf pbkdf2 --pbkdf-force-iterations 1000"


def checks():
    return doctor.examine(probe.survey(volumes.every()))


def only(check, name):
    (found,) = (each for each in check if each.check == name)
    return found


# tier: test 6.1
def test_command_reports_a_driver_that_is_loaded_but_not_installed(capsys):
    assert cli.dispatch(["doctor", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert report["result"] == "problem"
    assert {check["check"]: check["result"] for check in report["checks"]} == {
        "dkms": "problem",
        **dict.fromkeys(["signature", "fips", "loaded", "priority", "pinned"], "ok"),
    }
    assert "make install" in report["checks"][0]["remedy"]


def test_unloaded_then_outranked_then_first(lab):
    lab.callback(sh, "rmmod xts_aesni; modprobe xts_aesni")
    sh("rmmod xts_aesni")
    assert "modprobe xts_aesni" in only(checks(), "loaded").remedy

    sh("modprobe xts_aesni priority=200")
    outranked = only(checks(), "priority")
    assert outranked.result == "problem" and outranked.detail.startswith("xts-aes-")

    sh(f"rmmod xts_aesni && modprobe xts_aesni {re.search('priority=[0-9]+', outranked.remedy)[0]}")
    assert only(checks(), "priority").result == "ok"


def test_a_volume_on_stock_is_mentioned_and_is_no_problem(lab):
    lab.plain("early", driver=stock())
    finding = only(checks(), "volumes")
    assert finding.result == "ok" and finding.detail.endswith(": early")


def test_the_report_has_the_facts_and_no_secret(lab, capsys):
    lab.callback(sh, "dmsetup remove_all")
    lab.callback(socket.sethostname, socket.gethostname())
    device = lab.loop("disk", 4)
    sh(f"hostname pear; cryptsetup luksFormat --type luks1 {UNLOCK} {device}")
    uuid = sh(f"cryptsetup luksUUID {device}").strip()
    sh(f"cryptsetup open --allow-discards --key-file key {device} pear-{uuid}")
    key = sh(f"dmsetup table --showkeys pear-{uuid}").split()[4]

    assert cli.dispatch(["doctor", "--report"]) == 1
    report = capsys.readouterr().out
    assert "HOST-UUID: LUKS1, aes-xts-plain64, 512-bit key, 512-byte sectors" in report
    assert "flags: allow_discards, driver: xts_aesni_" in report
    for fact in os.uname().release, "Debian", "CPU: ", "has priority":
        assert fact in report
    assert "problem  dkms" in report
    for secret in key[:16], uuid[:8], "pear":
        assert secret not in report


def test_a_blacklist_keeps_the_driver_out_and_is_named(lab):
    folder = "/run/modprobe.d"
    lab.callback(sh, f"rm -r {folder}; modprobe -a xts_aesni dm_crypt")
    sh(f"mkdir {folder} && cp {TOP}/packaging/modprobe.conf {folder}")
    sh("rmmod dm_crypt xts_aesni && modprobe dm_crypt")
    assert only(checks(), "loaded").result == "ok"

    sh(f"echo 'blacklist xts-aesni' >{folder}/unwanted.conf")
    assert "though it is blacklisted" in only(checks(), "loaded").detail
    sh("rmmod dm_crypt xts_aesni && modprobe dm_crypt && test -d /sys/module/dm_crypt")
    assert "xts_aesni is blacklisted" in sh("! modprobe xts_aesni 2>&1")
    assert only(checks(), "loaded").detail.startswith("the driver is blacklisted by")


def test_an_open_pinned_volume_blocks_removal_and_the_remedy_frees_it(lab):
    lab.callback(sh, "dmsetup remove_all; modprobe xts_aesni")
    device = lab.loop("disk", 4)
    sh(f"cryptsetup luksFormat {UNLOCK} --offset 6144 --cipher {PINNED} --key-size 512 {device}")
    sh(f"cryptsetup open --key-file key {device} tied; echo intact >/dev/mapper/tied")
    sh(f"echo other >other && cryptsetup luksAddKey {UNLOCK} {device} other")

    header, volume = (each for each in checks() if each.check == "pinned")
    assert (header.subject, header.result) == (device, "problem")
    assert (volume.subject, volume.result) == ("tied", "problem")
    removal = subprocess.run([SETUP, "release"], capture_output=True, text=True)
    assert removal.returncode == 1 and "their cipher: tied" in removal.stderr

    sh("cryptsetup close tied")
    sh(f"{header.remedy.partition('sudo ')[2]} {UNLOCK}")
    assert only(checks(), "pinned").result == "ok"
    sh(f"{SETUP} release")
    assert not Path("/sys/module/xts_aesni").exists()
    sh(f"cryptsetup open --key-file other {device} free")
    assert sh("head -c 6 /dev/mapper/free") == "intact"


def test_the_remedy_frees_a_detached_header_that_crypttab_does_not_name(lab):
    lab.callback(sh, "dmsetup remove_all")
    header, data = lab.loop("header", 4), lab.loop("data", 1)
    options = f"--luks2-keyslots-size 2M --cipher {PINNED} --key-size 512 --header {header}"
    sh(f"cryptsetup luksFormat {UNLOCK} {options} {data}")
    unlock = f"cryptsetup open --key-file key --header {header} {data} data"
    sh(f"{unlock} && echo intact >/dev/mapper/data && cryptsetup close data")

    remedy = only(checks(), "pinned").remedy.partition("sudo ")[2]
    sh(f"{remedy.replace('DEVICE', data)} {UNLOCK}")
    assert only(checks(), "pinned").result == "ok"
    assert sh(f"{unlock} && head -c 6 /dev/mapper/data") == "intact"


# tier: test 6.1
def test_a_lost_header_comes_first(lab):
    lab.callback(sh, "dmsetup remove_all")
    device = lab.loop("disk", 4)
    sh(f"cryptsetup luksFormat --type luks1 {UNLOCK} {device}")
    sh(f"cryptsetup open --key-file key {device} data")
    sh(f"dd if=/dev/zero of={device} count=8 conv=fsync status=none")
    first = checks()[0]
    assert (first.check, first.subject, first.result) == ("header", "data", "problem")
    assert first.detail.startswith("do not close it or reboot") and "key export" in first.remedy


def test_a_damaged_header_is_read_and_not_repaired(lab):
    device = Path(lab.loop("damaged", 4))
    sh(f"cryptsetup luksFormat {UNLOCK} --offset 6144 {device}")
    with device.open("r+b") as file:
        file.seek(16384 + 4096)  # the second copy's metadata
        file.write(b"oops")
    before = device.read_bytes()
    assert only(checks(), "pinned").result == "ok"
    assert device.read_bytes() == before


@pytest.mark.own_boot
def test_signatures_where_they_are_enforced(monkeypatch):
    signature.SIG_ENFORCE.write_text("1")
    finding = only(signature.check([os.uname().release], ""), "signature")
    assert finding.result == "problem" and "has none" in finding.detail

    # Debian's key is built in, so its modules stand in for one whose key is enrolled.
    monkeypatch.setattr(module, "NAME", "dm_crypt")
    monkeypatch.setattr(signature, "TAINT", Path("/sys/module/dm_crypt/taint"))
    assert only(signature.check([os.uname().release], ""), "signature").result == "ok"
