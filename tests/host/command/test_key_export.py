# SPDX-License-Identifier: GPL-2.0-only
"""`key export` on LUKS images, which cryptsetup can make and unlock with no kernel's help."""

import base64
import hashlib
import os
import pty
import random
import subprocess
import sys
import termios
import time
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from support import LAUNCHER
from support.command import command
from support.samples import (
    CHEAP_KDF,
    KEY,
    SWAP,
    WRAPPING_KEY,
    b64,
    backup,
    cryptsetup,
    luks,
    write,
    xts_units,
)
from xts_aesni.kernel import storage
from xts_aesni.keybackup import plain_volume, scope, source
from xts_aesni.luks.container import Container


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(storage.Storage, "lasts", True)
    write(Path("wrap.key"), b64(WRAPPING_KEY))
    return tmp_path


def export(image, *options, protection="--plain", secret="secret"):
    return command("key", "export", image, "-o", "b.xml", "-d", secret, protection, *options)


def refused(outcome, *words):
    outcome.refused(*words)
    assert not os.path.lexists("b.xml")


def element(name):
    return ElementTree.parse("b.xml").find(f".//{{*}}{name}").text


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("key", [KEY[:32], KEY], ids=["256", "512"])
def test_the_key_and_scope_are_the_volumes(here, version, key):
    image, _ = luks(here, f"--type=luks{version}", key=key)
    got = export(image, "--json", "--comment", "<R&D>\n{disk}").json
    assert os.stat("b.xml").st_mode & 0o777 == 0o600
    assert base64.b64decode(element("KeyValue")) == key
    names = ("KeyScopeStart", "DataUnitSize", "KeyScopeLength", "KeyLength")
    assert [int(element(name)) for name in names] == [0, 4096, 4096, 8 * len(key)]
    assert element("TransformName") == f"XTS-AES-{4 * len(key)}"
    assert element("Comment").endswith("data at sector 4096. <R&D> {disk}")
    assert (got["offset_sectors"], got["key_sha256"]) == (4096, hashlib.sha256(key).hexdigest())


@pytest.mark.new_tools
def test_openssl_decrypts_the_volume_from_a_wrapped_export(here):
    """cryptsetup picks the key and encrypts.  None of our code reads the backup."""
    data = random.Random(1).randbytes(1 << 20)
    image, secret = write(here / "data.img", data), write(here / "secret", "open sesame")
    header = ("--header", here / "header")
    encrypt = ("reencrypt", "--encrypt", "--force-offline-reencrypt", "--disable-locks")
    cryptsetup(*encrypt, *CHEAP_KDF, "--sector-size=512", *header, "--key-file", secret, image)
    assert "may open nothing" in export(image, *header, protection="--wrap-key-file=wrap.key").err

    value = base64.b64decode(element("CipherValue"))
    unwrap = ["openssl", "enc", "-d", "-aes-256-cbc", "-K", WRAPPING_KEY.hex(), "-iv"]
    text = subprocess.check_output([*unwrap, value[:16].hex()], input=value[16:])
    assert text not in Path("b.xml").read_bytes()
    first, size = int(element("KeyScopeStart")), int(element("DataUnitSize")) // 8
    scope = image.read_bytes()[: size * int(element("KeyScopeLength"))]
    assert xts_units(base64.b64decode(text), first, size, scope, encrypt=False) == data


def test_the_passphrase_can_be_typed(here):
    image, _ = luks(here)
    keyboard, terminal = pty.openpty()
    argv = [sys.executable, LAUNCHER, "key", "export", image, "-ob.xml", "--plain"]
    process = subprocess.Popen(["setsid", "--ctty", *argv], stdin=terminal)
    try:
        # What is typed before the echo is off is dropped.
        deadline = time.monotonic() + 120
        while termios.tcgetattr(terminal)[3] & termios.ECHO:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        assert b"Passphrase" in os.read(keyboard, 1000)
        os.write(keyboard, b"open sesame\n")
        assert process.wait(120) == 0
    finally:
        os.close(terminal)
        os.close(keyboard)  # hangs up on whatever still runs
    assert base64.b64decode(element("KeyValue")) == KEY


def test_an_unbound_key_is_not_taken_for_the_volumes(here):
    image, secret = luks(here)
    other = write(here / "other", "other")
    cryptsetup("luksAddKey", *CHEAP_KDF, "--unbound", "--key-size=512", image, other)
    refused(export(image, secret=other), "opens no key slot")
    refused(export(image, "--key-slot=1", secret=other), "no such key slot")
    assert export(image, secret=secret).code == 0
    assert base64.b64decode(element("KeyValue")) == KEY


@pytest.mark.parametrize(
    ("option", "cipher", "size"),
    [
        ("--sector-size=4096", "aes-xts-plain64", 4096),
        ("--sector-size=1024", "aes-xts-plain64", 1024),
        ("--cipher=aes-xts-plain", "aes-xts-plain", 512),
    ],
)
def test_what_the_standard_cannot_state_does_not_look_like_it(here, option, cipher, size):
    got = export(luks(here, option)[0], "--json").json
    assert (got["standard"], got["cipher"], got["tweak_step"]) == (None, cipher, size // 512)
    names = {node.tag for node in ElementTree.parse("b.xml").iter()}
    assert not names & {"KeyBackup", "Standard", "KeyScope", "DataUnitSize", "TransformName"}
    found = [element(name) for name in ("Cipher", "IVOffset", "SectorSize", "Sectors", "KeyValue")]
    assert found == [cipher, "0", str(size), str((2 << 20) // size), b64(KEY)]


@pytest.mark.parametrize(
    ("cipher", "iv"),
    [
        ("aes-xts-plain64:sha512", "plain64"),
        ("aes:1-xts-plain64", "plain64"),
        ("capi:xts(aes)-plain64", "plain64"),
        ("capi:xts-aes-aesni-plain64", "plain64"),
        ("capi:xts_aesni_avx-plain", "plain"),
        ("capi:xts(aes)-essiv:sha256", "essiv:sha256"),
        ("aes:64-xts-plain64", None),
        ("aes-xts-essiv", None),
        ("aes-xts-random", None),
        ("capi:essiv(xts(aes),sha256)-plain64", None),
        ("capi:authenc(hmac(sha256),xts(aes))-plain64", None),
        ("capi:xts(serpent)-plain64", None),
    ],
)
def test_dm_crypts_spellings(cipher, iv):
    assert scope.iv_of(cipher) == iv


def test_another_cipher_is_refused(here):
    image, _ = luks(here, "--type=luks1", "--cipher=aes-cbc-plain64", key=KEY[:32])
    refused(export(image), "does not fit", "its cipher is aes-cbc-plain64")


@pytest.mark.parametrize("options", [[], ["--header=it's a header"]])
def test_the_command_given_instead_backs_up_the_header(here, monkeypatch, options):
    monkeypatch.delenv("SUDO_USER", raising=False)
    image, secret = luks(here, "--cipher=aes-cbc-plain64", *options, key=KEY[:32])
    advice = export(image, *options).err.split("`")[1]
    subprocess.run(advice, shell=True, check=True, cwd="/")
    cryptsetup("open", "--test-passphrase", "--key-file", secret, "b.luks-header")
    monkeypatch.setenv("SUDO_USER", "me")
    refused(export(image, *options), f"`sudo {advice}`")


@pytest.mark.new_tools
def test_an_unfinished_reencryption(here):
    image, secret = luks(here)
    start = ("reencrypt", "--init-only", "--force-offline-reencrypt", "--disable-locks")
    cryptsetup(*start, *CHEAP_KDF, "--key-file", secret, image)
    refused(export(image), "reencryption is unfinished")


def test_segments_that_cryptsetup_does_not_make_on_an_image():
    crypt = {"type": "crypt", "encryption": "aes-xts-plain64", "sector_size": 512}
    crypt |= {"offset": "8192", "size": "1024", "iv_tweak": "9"}

    def only_segment(*segments, requirements=()):
        metadata = {
            "config": {"requirements": {"mandatory": requirements}},
            "segments": {str(n): segment for n, segment in enumerate(segments)},
            "digests": {"0": {"segments": ["0"], "keyslots": ["3"]}},
        }
        return source._from_header(SimpleNamespace(metadata=metadata, uuid=""))[2]

    found = only_segment(crypt)
    assert found.cipher == "aes-xts-plain64"
    assert (found.offset, found.length, found.sector_size, found.iv_offset) == (16, 2, 512, 9)
    with pytest.raises(source.Unfit, match="no one key"):
        only_segment(crypt, crypt)
    with pytest.raises(source.Unfit, match="hw-opal-crypt"):
        only_segment(crypt | {"type": "hw-opal-crypt"})
    with pytest.raises(source.Unfit, match="requires inline-hw-tags"):
        only_segment(crypt, requirements=["inline-hw-tags"])


@pytest.mark.parametrize("version", [1, 2])
def test_a_header_without_its_data(here, version):
    image, secret = luks(here, f"--type=luks{version}")
    cryptsetup("luksHeaderBackup", image, "--header-backup-file=copy")
    refused(export("copy"), "header without its data")
    detached = ("--header=detached", "--sector-size=512", f"--type=luks{version}")
    cryptsetup("luksFormat", *CHEAP_KDF, *detached, write(here / "data", bytes(8192)), secret)
    refused(export("detached"), "header without its data")
    refused(export("data"), "give --header")
    assert export("data", "--header=detached", "--json").json["data_units"] == 16


def test_a_backup_in_ram_gets_a_note(here, monkeypatch):
    monkeypatch.setattr(storage.Storage, "lasts", False)
    assert "b.xml may not outlast a reboot" in export(luks(here)[0]).err


def test_mistakes_leave_no_file(here):
    image, _ = luks(here)
    refused(export(image, secret="wrap.key"), "opens no key slot")
    refused(export(image, protection="--json"), "--wrap-key-file --plain is required")
    refused(export(image, "--wrap-key-file=wrap.key"), "not allowed with")
    refused(export(image, "--comment", "x" * 1024), "too long")
    refused(export(image, "--comment", "\x01"), "not printable")
    refused(export(image, "-o", "none/b.xml"), "no folder none")
    refused(export("absent"), "absent is no device, image, open volume or name")
    refused(export(here), "is no device, image")
    cryptsetup("erase", image)
    refused(export(image), "no keyslot holds")


def test_a_file_is_never_replaced(here, monkeypatch):
    image, _ = luks(here)
    os.symlink("elsewhere", "b.xml")
    export(image).refused("b.xml exists")
    os.unlink("b.xml")

    def unlock_slowly(*_):
        write(Path("b.xml"), "made meanwhile")
        return KEY

    monkeypatch.setattr(Container, "key", unlock_slowly)
    export(image).refused("b.xml", "exists")
    assert Path("b.xml").read_text() == "made meanwhile"


@pytest.mark.parametrize(
    ("scope", "options", "message"),
    [
        ({}, [], "give --offset"),
        ({}, ["--offset=101"], "has 200 sectors, but the scope needs 100 from sector 101"),
        ({}, ["--offset=1MiB"], "from sector 2048"),
        ({}, ["--offset=1MB"], "give 512-byte sectors"),
        ({"units": 201}, [], "the scope needs 201"),
        ({"unit_bits": 512}, [], "DataUnitSize is 512 bits"),
        ({"start": (1 << 64) - 99}, [], "64-bit sector numbers"),
    ],
)
def test_open_does_not_guess(monkeypatch, scope, options, message):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    file, image = write(Path("b.xml"), backup(**scope)), write(Path("img"), bytes(200 * 512))
    command("key", "open", file, image, "name", *options).refused(message)


@pytest.fixture
def mapped(monkeypatch):
    """What `key open` would have mapped."""
    calls = []
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(plain_volume, "activate", lambda *args: calls.append(args))
    return calls


def another_volume(here, *options):
    (here / "other").mkdir()
    return luks(here / "other", *options, key=KEY[::-1])[0]


@pytest.mark.parametrize("version", [1, 2])
def test_another_volumes_header_is_refused(here, version):
    image, _ = luks(here, f"--type=luks{version}")
    refused(export(image, "--header", another_volume(here)), "is the header of")
    cryptsetup("luksHeaderBackup", image, "--header-backup-file=copy")
    assert export(image, "--header=copy", "--json").json["data_units"] == 4096


def test_a_detached_header_with_an_offset_gets_notes(here, mapped):
    header, data = write(here / "header", bytes(8 << 20)), write(here / "data", bytes(9 << 20))
    layout = ("--sector-size=512", "--header", header, "--offset=8192")
    cryptsetup("luksFormat", *CHEAP_KDF, *layout, data, write(here / "secret", "open sesame"))
    outcome = export(header)
    assert outcome.code == 0 and "If it is a detached header" in outcome.err
    outcome = command("key", "open", "b.xml", data, "name")
    assert len(mapped) == 1 and "the last 2048 sectors" in outcome.err

    os.unlink("b.xml")
    outcome = export(data, "--header", header)
    assert outcome.code == 1 and "If it is a detached header" not in outcome.err
    assert "past the backup's scope" not in command("key", "open", "b.xml", data, "name").err


@pytest.mark.parametrize("sector", [4096, 8191])
def test_an_image_with_data_at_either_end_is_no_header_alone(here, sector):
    image, _ = luks(here)
    with image.open("r+b") as file:
        os.pwrite(file.fileno(), KEY * 8, 512 * sector)
    outcome = export(image)
    assert outcome.code == 1 and "If it is a detached header" not in outcome.err


def test_a_key_that_does_not_fit_the_data_is_not_called_good(here):
    image, _ = luks(here)
    data = write(here / "data", bytes(2 << 20) + xts_units(KEY, 0, 512, SWAP))
    outcome = export(data, "--header", image)
    assert (outcome.code, outcome.err) == (0, "")
    os.unlink("b.xml")
    outcome = export(data, "--header", another_volume(here))
    assert outcome.code == 1 and "may open nothing" in outcome.err and element("KeyValue")


@pytest.mark.parametrize("version", [1, 2])
def test_another_volume_opens_only_for_reading(here, mapped, version):
    image, other = luks(here)[0], another_volume(here, f"--type=luks{version}")
    assert export(image).code == 0
    command("key", "open", "b.xml", other, "name", "--read-write").refused("could destroy")
    assert not mapped
    outcome = command("key", "open", "b.xml", other, "name")
    assert outcome.code == 0 and "is LUKS volume" in outcome.err

    for device in (image, write(here / "wiped", bytes(4 << 20))):
        outcome = command("key", "open", "b.xml", device, "name", "--read-write", "--force")
        assert outcome.code == 0 and "is LUKS volume" not in outcome.err


@pytest.mark.new_tools
def test_a_damaged_header_is_not_repaired(here, mapped):
    image, _ = luks(here)
    damaged = bytes(4096) + image.read_bytes()[4096:]  # LUKS2's second copy survives
    write(image, damaged)
    assert export(image).code == 0
    assert command("key", "open", "b.xml", image, "name").code == 0
    assert image.read_bytes() == damaged
