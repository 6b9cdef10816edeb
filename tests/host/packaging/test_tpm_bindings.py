# SPDX-License-Identifier: GPL-2.0-only
"""Which volumes a new image, or a new Secure Boot key, could lock."""

import base64
import json

import pytest

from support.installed import RELEASE

pytestmark = pytest.mark.slow

DISK = "/var/disks/a"


def systemd(pcrs, **more):
    return {"type": "systemd-tpm2", "tpm2-pcrs": pcrs, **more}


def clevis(pcrs):
    pin = {"pin": "tpm2", "tpm2": {"hash": "sha256", "key": "ecc", "pcr_ids": pcrs}}
    protected = base64.urlsafe_b64encode(json.dumps({"clevis": pin}).encode()).decode().strip("=")
    rest = {"encrypted_key": "", "iv": "AA", "ciphertext": "AA", "tag": "AA"}
    return {"type": "clevis", "jwe": {"protected": protected, **rest}}


def add_volume(system, token, path=DISK):
    system.write("var/token", json.dumps({**token, "keyslots": ["0"]}))
    system.run(
        f"truncate -s 2M {path} && echo key | cryptsetup luksFormat -q --disable-locks "
        f"--luks2-keyslots-size 256k --pbkdf pbkdf2 --pbkdf-force-iterations 1000 {path} && "
        "cryptsetup token import --disable-locks --disable-external-tokens "
        f"--json-file /var/token {path}"
    )


@pytest.mark.parametrize(
    "token, images, keys",
    [
        (systemd([0, 7, 12]), "", ""),
        (systemd([4, 7, 9, 14]), "PCR 4+9", "PCR 14"),
        (systemd([7], tpm2_pubkey_pcrs=[11]), "PCR 11", ""),
        (systemd([], tpm2_pcrlock=True), "every PCR", "every PCR"),
        (clevis("7"), "", ""),
        (clevis("7,9"), "PCR 9", ""),
        ({"type": "systemd-recovery"}, "", ""),
        ({"type": "grub-tpm2"}, "grub-tpm2", "grub-tpm2"),
    ],
)
def test_tokens(system, token, images, keys):
    add_volume(system, token)
    for change, words in ("images", images), ("keys", keys):
        output = system.run(f"tpm-bindings {change}")
        assert output.endswith(f"{words}\n") and DISK in output if words else output == ""


def test_crypttab(system):
    add_volume(system, systemd([11]), "/var/header")
    system.write(
        "etc/crypttab",
        "# old /dev/gone none tpm2-pcrs=9\r\n\r\n"
        "  detached\t/dev/null none header=/var/header\r\n"
        "named /dev/null /key tpm2-pcrs=7+kernel-initrd\r\n"
        "script /dev/null none keyscript=/usr/local/bin/unseal\n"
        "derived /dev/null a keyscript=/lib/cryptsetup/scripts/decrypt_derived\n"
        "swap /dev/null /dev/urandom swap\n"
        "usb /dev/gone none noauto\n"
        "absent /dev/gone",
    )
    assert system.run("tpm-bindings images").splitlines() == [
        "/var/header is bound to the TPM's PCR 11",
        "absent may be bound to the TPM: its header, /dev/gone, is not here",
        "named is bound to the TPM's PCR 9",
        "script may be bound to the TPM: it is unlocked by /usr/local/bin/unseal",
    ]
    (system / "sys/class/tpm/tpm0").rmdir()
    assert "may be" not in system.run("tpm-bindings images")


def test_install_and_removal_leave_the_image_alone_until_forced(system):
    image = system.add_image()
    before = image.read_bytes()
    add_volume(system, systemd([7, 9]))
    output = system.run("setup add xts-aesni")
    assert "PCR 9" in output and "will load from the root" in output
    assert image.read_bytes() == before

    ((result, detail, remedy),) = system.findings()
    assert result == "problem" and "PCR 9" in detail and f"--force {RELEASE}" in remedy
    system.run(remedy.partition("sudo ")[2].partition(";")[0])
    assert system.findings()[0][0] == "ok"

    before = image.read_bytes()
    assert "PCR 9" in system.run("setup uninstall")
    assert image.read_bytes() == before


def test_the_advice_to_enrol_warns_of_pcr_14(system):
    assert "recovery key" not in system.run("setup enrol")
    add_volume(system, systemd([7, 14]))
    assert "recovery key" in system.run("setup enrol")


def test_the_advice_to_rebuild_an_image_that_is_not_found_warns_too(system):
    add_volume(system, systemd([11]))
    system.add_module()
    assert "recovery key at hand for that: /var/disks/a" in system.run("rebuild-initramfs")
