# SPDX-License-Identifier: GPL-2.0-only
"""The states of `xts-aesni doctor` that no guest can be put in cheaply, on stand-in files."""

import argparse
import os
import subprocess

import pytest

from xts_aesni import system, volumes
from xts_aesni.doctor import Check, bug_report, installation, pinned, running, signature
from xts_aesni.doctor.headers import Headers
from xts_aesni.kernel import drivers, module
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


def answers(monkeypatch, printed):
    """Have each program print the text whose key is in its command line."""

    def run(*argv, check=True):
        text = next(text for key, text in printed.items() if key in " ".join(argv))
        return subprocess.CompletedProcess(argv, 0, text, "")

    monkeypatch.setattr(system, "run", run)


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
    (finding,) = pinned._crypttab(Headers([], {}, crypttab.read()))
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
    monkeypatch.setattr(module, "info", lambda field, release=None: "DKMS key")
    (finding,) = signature.check(["6.12"], "careful; ")
    assert result == "ok" or "careful; " in finding.remedy
    assert finding.result == result and words in finding.detail
    assert ("Secure Boot" in finding.detail) == (result == "problem")


@pytest.mark.parametrize(
    "fips, flags, cmdline, words",
    [
        ("1", "fpu aes", "", "FIPS mode is on"),
        ("0", "fpu vaes", "", "no AES-NI"),
        (None, "fpu aes", "ro module_blacklist=a,xts_aesni", "module_blacklist=a,xts_aesni"),
        (None, "fpu aes", "modprobe.blacklist=xts-aesni", "modprobe.blacklist=xts-aesni"),
        (None, "fpu aes", "module_blacklist=xts_aesni_bench", "is not loaded"),
    ],
)
def test_why_the_driver_is_not_loaded(files, monkeypatch, fips, flags, cmdline, words):
    files(running, FIPS=fips, CPUINFO=f"model\t: 1\nflags\t\t: {flags}\n")
    files(system, CMDLINE=cmdline)
    answers(monkeypatch, {"modprobe -c": "blacklist xts_aesni_bench\n"})
    monkeypatch.setattr(drivers, "registered", list)
    *_, finding = running.check([], "")
    assert finding.result == "problem" and words in finding.detail and finding.remedy


def test_a_boot_by_the_way_back_is_named(files, monkeypatch, tmp_path):
    files(system, CMDLINE="")
    (tmp_path / "LoaderEntrySelected-4a").write_text("without-xts_aesni.efi", "utf-16-le")
    monkeypatch.setattr(module, "EFIVARS", tmp_path)
    assert "this boot's entry" in module.blacklisted()


@pytest.mark.parametrize(
    "loaded, source, words",
    [("1.9.0", "A", "1.9.0 of the driver is loaded, but 1.10.0"), ("1.10.0", "A", "other source")]
    + [("1.10.0", "B", None), ("1.11.0", "A", None)],
)
def test_a_loaded_module_that_is_older(monkeypatch, tmp_path, loaded, source, words):
    monkeypatch.setattr(module, "LOADED", tmp_path)
    assert module.outdated() is None
    (tmp_path / "version").write_text(f"{loaded}\n")
    (tmp_path / "srcversion").write_text(f"{source}\n")
    answers(monkeypatch, {"-F version": "1.10.0\n", "-F srcversion": "B\n"})
    assert words in module.outdated() if words else module.outdated() is None


@pytest.mark.parametrize(
    "status, version, words",
    [
        ("installed", "0x1", "is installed"),
        ("installed (Original modules exist)", "0x1", "is installed"),
        ("installed-weak from 6.11", "0x1", "is not built"),
        ("installed", "0x2", "another kernel of this name"),
    ],
)
def test_whether_a_kernel_has_its_own_build(files, monkeypatch, tmp_path, status, version, words):
    files(installation, SETUP="")
    monkeypatch.setattr(installation, "MODULES", tmp_path)
    (tmp_path / "6.12/build/Makefile").mkdir(parents=True)
    printed = {
        "dkms status": f"xts-aesni/1, 6.12, x86_64: {status}\n",
        "modversions ours": "0x1\tmodule_layout\n0x5\tkernel_fpu_end\n",
        "modversions theirs": f"0x7\tbio_put\n{version}\tmodule_layout\n",
        "xts_aesni": "ours\n",
        "dm_crypt": "theirs\n",
    }
    answers(monkeypatch, printed)
    (finding,) = installation.check(["6.12"])
    assert words in finding.detail


@pytest.mark.parametrize(
    "line, expected",
    [
        ("luks-6A1E5C0E-5b0c-4d59-9a43-0d6f3f1b7c11: ok", "luks-UUID: ok"),
        ("/efi/6a1e5c0e5b0c4d599a430d6f3f1b7c11/6.12/initrd", "/efi/UUID/6.12/initrd"),
        ("/h:UUID=12AB-34CD by-partuuid/0a1b2c3d-01", "/h:UUID=UUID by-partuuid/UUID"),
        ("ceph--6a1e5c0e--5b0c--4d59--9a43--0d6f3f1b7c11-osd", "ceph--UUID-osd"),
        ("zT3kQp-Ab1c-dE2f-Gh3i-jK4l-Mn5o-pQ6rSt by-id/nvme-X_S4EW-part2", "UUID by-id/UUID"),
        ("db--1--vg-root_crypt DB-1.example.org db-12", "HOST--vg-root_crypt HOST db-12"),
    ],
)
def test_a_bug_report_names_no_uuid_or_host(monkeypatch, line, expected):
    uname = os.uname_result(("Linux", "db-1.example.org", "6.12", "", "x86_64"))
    monkeypatch.setattr(os, "uname", lambda: uname)
    for name in "_machine", "_log":
        monkeypatch.setattr(bug_report, name, lambda: [line])
    monkeypatch.setattr(bug_report, "_volume", str)
    assert [*bug_report.lines([line], [line])].count(f"  {expected}") == 4


def test_a_kernel_that_is_too_old_is_not_sent_for_headers():
    assert "5.10 or later" in installation._why_missing("5.4.0-200-generic")[0]
    assert "headers" in installation._why_missing("5.10.0-none")[0]


@pytest.mark.parametrize(
    "results, code", [("ok ok", 0), ("ok unknown", 3), ("unknown problem ok", 1)]
)
def test_exit_code(monkeypatch, capsys, results, code):
    checks = [Check("dkms", "a\nb", result, "detail") for result in results.split()]
    monkeypatch.setattr(doctor, "examine", lambda uses: checks)
    monkeypatch.setattr(volumes, "every", list)
    assert doctor.run(argparse.Namespace(json=False, report=False)) == code
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == results.split()
