# SPDX-License-Identifier: GPL-2.0-only
"""`key open` through dm-crypt, and the refusals of `key export` that take a kernel to set up."""

import random
import subprocess
from pathlib import Path

import pytest

from support.command import command
from support.samples import (
    CHEAP_KDF,
    KEY,
    RELEASED_BACKUPS,
    SWAP,
    WRAPPING_KEY,
    b64,
    backup,
    cryptsetup,
    image_for,
    luks,
    shared,
    write,
    xts_units,
)
from xts_aesni.kernel import storage

NAME = "rescued"
MAPPED = Path("/dev/mapper", NAME)
DATA = random.Random(6).randbytes(32 << 10)
HEADER = 4096 * 512


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(storage.Storage, "lasts", True)
    yield tmp_path
    if MAPPED.exists():
        cryptsetup("close", NAME)


def store(data):
    with MAPPED.open("r+b") as device:
        device.write(data)


@pytest.mark.parametrize("version", ["luks1", "luks2"])
def test_a_volume_whose_header_was_wiped(here, version):
    image, secret = luks(here, f"--type={version}", size=HEADER + len(DATA))
    cryptsetup("open", "--key-file", secret, image, NAME)
    store(DATA)
    wrap = ("--wrap-key-file", write(here / "wrap.key", b64(WRAPPING_KEY)))
    assert command("key", "export", image, "-o", "b.xml", "--key-file", secret, *wrap).code == 0
    cryptsetup("close", NAME)

    with image.open("r+b") as file:
        file.write(bytes(HEADER))
    assert subprocess.run(["cryptsetup", "isLuks", image], check=False).returncode == 1
    command("key", "open", "b.xml", image, NAME).refused("give --wrap-key-file")
    outcome = command("key", "open", "b.xml", image, NAME, *wrap)
    assert outcome.code == 0, outcome
    assert MAPPED.read_bytes() == DATA
    with pytest.raises(PermissionError):
        store(bytes(512))


@pytest.mark.parametrize("file", RELEASED_BACKUPS, ids=lambda file: file.name)
def test_an_earlier_releases_backup(here, file):
    wrap = ("--wrap-key-file", file.with_name("wrap.key"))
    outcome = command("key", "open", file, image_for(file, here), NAME, *wrap)
    assert (outcome.code, outcome.err, MAPPED.read_bytes()) == (0, "", SWAP)


# tier: test 6.1
def test_an_earlier_releases_backup_and_its_data():
    folder = shared("released/354d949")
    wrap = ("--wrap-key-file", folder / "wrap.key")
    assert command("key", "open", folder / "backup.xml", folder / "data.img", NAME, *wrap).code == 0
    assert MAPPED.read_text() == "".join(f"{n}\n" for n in range(1, 20001))[:65536]


@pytest.mark.parametrize(
    ("key", "unit", "start", "offset"),
    [(KEY[:32], 512, (1 << 64) - 64, 0), (KEY, 4096, (1 << 32) - 3, 3), (KEY, 2048, 1, 4)],
    ids=["last-tweaks", "unaligned-large-units", "large-units"],
)
def test_another_programs_backup(here, key, unit, start, offset):
    def image_of(data):
        margin = b"\xee" * 512 * offset
        return margin + xts_units(key, start, unit, data) + margin

    image = write(here / "img", image_of(DATA))
    file = write(here / "b.xml", backup(key, start, 8 * unit, len(DATA) // unit))
    argv = ["key", "open", file, image, NAME, "--read-write", "--json"]
    argv += ["--force", "--offset", offset] if offset else ["--force"]
    outcome = command(*argv)
    assert outcome.code == 0, outcome
    assert outcome.json == {
        "path": str(MAPPED),
        "offset_sectors": offset,
        "bytes": len(DATA),
        "writable": True,
        "content": None,
    }
    assert MAPPED.read_bytes() == DATA
    command(*argv).refused("already exists")
    store(DATA[::-1])
    cryptsetup("close", NAME)
    assert image.read_bytes() == image_of(DATA[::-1])
    assert not subprocess.check_output(["losetup", "--associated", image])


@pytest.mark.parametrize(
    ("options", "key_bytes", "root"),
    [
        ("--sector-size=4096", 64, "DmCryptKeyBackup"),
        ("--sector-size=2048", 48, "DmCryptKeyBackup"),
        ("--type=luks1", 48, "DmCryptKeyBackup"),
        ("--type=luks1 --cipher=aes-xts-plain", 32, "DmCryptKeyBackup"),
        ("--cipher=aes-xts-essiv:sha256 --sector-size=4096", 64, "DmCryptKeyBackup"),
        ("--cipher=aes-xts-benbi --sector-size=1024", 64, "DmCryptKeyBackup"),
        ("--cipher=aes-xts-plain64be", 64, "DmCryptKeyBackup"),
        ("--cipher=aes-xts-null", 64, "DmCryptKeyBackup"),
        ("--type=luks1 --cipher=aes-xts-plain64:sha512", 64, "KeyBackup"),
        ("--cipher=capi:xts(aes)-plain64", 64, "KeyBackup"),
        ("--cipher=capi:xts_aesni_sse-plain64", 64, "KeyBackup"),
    ],
)
def test_dm_crypt_reads_the_same_data_from_the_backup_and_a_new_header(
    here, options, key_bytes, root
):
    image, secret = luks(here, *options.split(), key=KEY[:key_bytes], size=HEADER + len(SWAP))
    cryptsetup("open", "--key-file", secret, image, NAME)
    store(SWAP)
    assert command("key", "export", NAME, "-olive.xml", "--plain", "-d", secret).code == 0
    cryptsetup("close", NAME)
    outcome = command("key", "export", image, "-ob.xml", "--plain", "-d", secret)
    assert (outcome.code, outcome.err) == (0, "")
    live, closed = (Path(file).read_text().partition("</ID>") for file in ("live.xml", "b.xml"))
    assert f"<{root}>" in closed[0] and live[2] == closed[2]

    write(image, bytes(HEADER) + image.read_bytes()[HEADER:])
    assert command("key", "open", "b.xml", image, NAME).code == 0
    assert MAPPED.read_bytes() == SWAP
    cryptsetup("close", NAME)
    outcome = command("key", "restore", "b.xml", image, "-d", secret, *CHEAP_KDF)
    assert outcome.code == 0, outcome
    cryptsetup("open", "--key-file", secret, image, NAME)
    assert MAPPED.read_bytes() == SWAP


def test_unfit_integrity(here):
    image, secret = write(here / "img", bytes(8 << 20)), write(here / "secret", "open sesame")
    options = ("--integrity=hmac-sha256", "--integrity-no-wipe", "--sector-size=512")
    cryptsetup("luksFormat", *CHEAP_KDF, *options, "--offset=4096", image, secret)
    command("key", "export", image, "-ob.xml", "--plain").refused("integrity tags")


def test_unfit_file_system_for_a_plain_key(here):
    image, secret = luks(here)
    stick = here / "stick"
    stick.mkdir()
    subprocess.run(["mkfs.fat", "-C", "fat.img", "256"], check=True)
    subprocess.run(["mount", "-t", "vfat", "-o", "loop,umask=022", "fat.img", stick], check=True)
    try:
        outcome = command(
            "key", "export", image, "-o", stick / "b", "--plain", "--key-file", secret
        )
        outcome.refused("cannot keep a file private")
        assert not list(stick.iterdir())
        wrap = ("--wrap-key-file", write(here / "wrap.key", b64(WRAPPING_KEY)))
        assert command("key", "export", image, "-o", stick / "b", "-d", secret, *wrap).code == 0
        assert [file.name for file in stick.iterdir()] == ["b"]
    finally:
        subprocess.run(["umount", stick], check=True)
