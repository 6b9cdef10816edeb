# SPDX-License-Identifier: GPL-2.0-only
"""The states of `xts-aesni doctor` that no guest can be put in cheaply, on stand-in files."""

import argparse

import pytest

from xts_aesni import system
from xts_aesni.doctor import Check, Result, installation, pinned, running, signature
from xts_aesni.kernel import drivers
from xts_aesni.luks import crypttab
from xts_aesni.verbs import doctor


@pytest.fixture
def files(tmp_path, monkeypatch):
    def write(module, **texts):
        for name, text in texts.items():
            if text is not None:
                (tmp_path / name).write_text(text)
            monkeypatch.setattr(module, name, tmp_path / name)

    return write


@pytest.mark.parametrize(
    "cipher, tied",
    [
        ("aes-xts-plain64", False),
        ("capi:xts(aes)-plain64", False),
        ("capi:xts(serpent)-essiv:sha256", False),
        ("capi:authenc(hmac(sha3-256),xts(aes))-random", False),
        ("capi:xts_aesni_avx", True),  # LUKS1 keeps the IV in another field
        ("capi:xts_aesni_avx-plain64", True),
        ("capi:xts-aes-aesni-plain64", True),
        ("capi:xts(ecb(aes-generic))-plain64", True),
        ("capi:authenc(hmac(sha256),xts_aesni_sse)-random", True),
    ],
)
def test_which_ciphers_name_a_driver(cipher, tied):
    assert pinned.names_driver(cipher) == tied


def test_crypttab(files):
    files(
        crypttab,
        PATH="# old /dev/a none cipher=capi:xts_aesni_sse-plain64\r\n\r\n"
        "root UUID=1 none luks\r\nshort /dev/b\r\n"
        "  swap\t/dev/c  /dev/urandom swap,cipher=capi:xts_aesni_avx-plain64,size=512\r\n",
    )
    (finding,) = pinned._crypttab()
    assert finding.subject == "swap" and "cipher=aes-xts-plain64" in finding.remedy


@pytest.mark.parametrize(
    "keys, taint, result, words",
    [
        ("asymmetri Debian Secure Boot CA: 6c", None, "problem", "is not enrolled"),
        ("asymmetri DKMS key: 1f", None, "unknown", "may not be the module's"),
        ("asymmetri DKMS key: 1f", "OE", "unknown", "may not be the module's"),
        ("asymmetri DKMS key: 1f", "O", "ok", "trusts"),
    ],
)
def test_secure_boot(files, monkeypatch, keys, taint, result, words):
    lockdown = "none [integrity] confidentiality"
    files(signature, SECURE_BOOT="\x06\0\0\0\x01", LOCKDOWN=lockdown, KEYS=keys, TAINT=taint)
    monkeypatch.setattr(installation, "modinfo", lambda release, field: "DKMS key")
    (finding,) = signature.check(["6.12"])
    assert finding.result == result and words in finding.detail
    assert ("Secure Boot" in finding.detail) == (result == "problem")


@pytest.mark.parametrize(
    "fips, flags, cmdline, words",
    [
        ("1", "fpu aes", "", "FIPS mode is on"),
        ("0", "fpu vaes", "", "no AES-NI"),
        (None, "fpu aes", "ro module_blacklist=a,xts_aesni", "module_blacklist=a,xts_aesni"),
        (None, "fpu aes", "module_blacklist=xts_aesni_bench", "is not loaded"),
    ],
)
def test_why_the_driver_is_not_loaded(files, monkeypatch, fips, flags, cmdline, words):
    files(running, FIPS=fips, CPUINFO=f"model\t: 1\nflags\t\t: {flags}\n", CMDLINE=cmdline)
    monkeypatch.setattr(drivers, "registered", list)
    *_, finding = running.check()
    assert finding.result == "problem" and words in finding.detail and finding.remedy


def test_a_boot_by_the_way_back_is_named(files, monkeypatch, tmp_path):
    files(running, FIPS="0", CPUINFO="flags : aes", CMDLINE="")
    (tmp_path / "LoaderEntrySelected-4a").write_text("-without-xts_aesni-1.conf", "utf-16-le")
    monkeypatch.setattr(running, "EFIVARS", tmp_path)
    monkeypatch.setattr(drivers, "registered", list)
    *_, finding = running.check()
    assert finding.remedy == "boot the usual entry"


def test_a_kernel_that_is_too_old_is_not_sent_for_headers():
    assert "5.10 or later" in installation._why_missing("5.4.0-200-generic")[0]
    assert "headers" in installation._why_missing("5.10.0-none")[0]


@pytest.mark.parametrize(
    "results, code", [("ok ok", 0), ("ok unknown", 3), ("unknown problem ok", 1)]
)
def test_exit_code(monkeypatch, capsys, results, code):
    checks = [Check("dkms", "a\nb", Result(result), "detail") for result in results.split()]
    monkeypatch.setattr(system, "require_root", lambda: None)
    monkeypatch.setattr(doctor, "examine", lambda: checks)
    assert doctor.run(argparse.Namespace(json=False)) == code
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == results.split()
