# SPDX-License-Identifier: GPL-2.0-only
# tier: test
"""Which volumes a new image, or a new Secure Boot key, could lock."""

import base64
import json
import subprocess

import pytest

from xts_aesni.doctor import headers, tpm
from xts_aesni.luks import crypttab


def systemd(pcrs, **more):
    return {"type": "systemd-tpm2", "tpm2-pcrs": pcrs, **more}


def protected(pin, **settings):
    text = json.dumps({"clevis": {"pin": pin, pin: settings}})
    return base64.urlsafe_b64encode(text.encode()).decode().strip("=")


def clevis(pin, **settings):
    return {"type": "clevis", "jwe": {"protected": protected(pin, **settings)}}


@pytest.fixture
def bindings(tmp_path, monkeypatch):
    (tmp_path / "tpms/tpm0").mkdir(parents=True)
    monkeypatch.setattr(tpm, "DEVICES", tmp_path / "tpms")
    monkeypatch.setattr(crypttab, "PATH", tmp_path / "crypttab")

    def read(text):
        crypttab.PATH.write_text(text)
        return tpm.bindings(headers.every([]))

    return read


@pytest.mark.parametrize(
    "token, words, changes",
    [
        (systemd([0, 7, 12]), "", ""),
        (systemd([4, 7, 9, 14]), "PCR 4+7+9+14", "image key"),
        (systemd([7], tpm2_pubkey_pcrs=[11]), "PCR 7+11", "image"),
        (systemd([14]), "PCR 14", "key"),
        (systemd([], tpm2_pcrlock=True), "lists no registers", "image key"),
        (clevis("tpm2", pcr_ids="7"), "", ""),
        (clevis("tpm2", pcr_ids="7,9"), "PCR 7+9", "image"),
        (clevis("sss", jwe=[protected("tang"), protected("tpm2", pcr_ids="9")]), "9", "image"),
        ({"type": "clevis", "jwe": {"protected": "!"}}, "cannot be read", "image key"),
        ({"type": "systemd-recovery"}, "", ""),
        ({"type": "grub-tpm2"}, "grub-tpm2", "image key"),
    ],
)
def test_tokens(bindings, tmp_path, token, words, changes):
    (tmp_path / "token").write_text(json.dumps({**token, "keyslots": ["0"]}))
    script = (
        "truncate -s 2M 'a header' && echo key | cryptsetup luksFormat -q --disable-locks "
        "--luks2-keyslots-size 256k --pbkdf pbkdf2 --pbkdf-force-iterations 1000 'a header' && "
        "cryptsetup token import --disable-locks --disable-external-tokens 'a header' <token"
    )
    subprocess.run(script, shell=True, check=True, cwd=tmp_path)
    found = bindings(f"data /dev/null none header={tmp_path}/a\\040header\n")
    assert [words in each.detail for each in tpm.check(found)] == ([True] if words else [])
    for word, change in ("image", tpm.NEW_IMAGE), ("key", tpm.NEW_KEY):
        assert ("a header at hand" in tpm.caution(found, change)) == (word in changes)


def test_crypttab(bindings):
    text = (
        "# old /dev/gone none tpm2-pcrs=9\r\n\r\n"
        "named /dev/null /key tpm2-pcrs=7+kernel-initrd:sha256\r\n"
        "script /dev/null none keyscript=/usr/local/bin/unseal\n"
        "derived /dev/null a keyscript=/lib/cryptsetup/scripts/decrypt_derived\n"
        "swap /dev/null /dev/urandom swap\n"
        "usb /dev/null none header=/header:LABEL=stick"
    )
    subjects = [each.subject for each in tpm.check(bindings(text))]
    assert subjects == ["named", "script", "/header:LABEL=stick"]
    (tpm.DEVICES / "tpm0").rmdir()
    assert [each.subject for each in tpm.check(bindings(text))] == ["named"]
