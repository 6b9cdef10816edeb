# SPDX-License-Identifier: GPL-2.0-only
"""`key export` by a volume's names, and `key restore` on block devices."""

import base64
import hashlib
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.command import command
from support.guest import sh
from support.samples import CHEAP_KDF, KEY, cryptsetup, luks, write
from xts_aesni.kernel import storage
from xts_aesni.luks import crypttab

OPEN = "cryptsetup open --key-file secret"
DIGEST = hashlib.sha256(KEY).hexdigest()


@pytest.fixture
def undo():
    with ExitStack() as stack:
        yield lambda script: stack.callback(sh, script)


@pytest.fixture
def disk(monkeypatch, tmp_path, undo):
    """The volume `vault`, with a file in it, mounted on ./mnt."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(storage.Storage, "lasts", True)
    monkeypatch.setattr(crypttab, "PATH", tmp_path / "crypttab")
    disk = sh(f"losetup --find --show {luks(tmp_path, size=8 << 20)[0]}").strip()
    undo(f"umount {tmp_path}/mnt; cryptsetup close vault; losetup --detach {disk}")
    sh(f"""{OPEN} {disk} vault && mkfs.ext4 -q /dev/mapper/vault && mkdir mnt &&
        mount /dev/mapper/vault mnt && echo precious >mnt/file""")
    return disk


def export(name, *options):
    Path("b.xml").unlink(missing_ok=True)
    return command("key", "export", name, "-ob.xml", "--plain", "--json", *options)


def restore(disk, *options):
    return command("key", "restore", "b.xml", disk, "--key-file=secret", *CHEAP_KDF, *options)


def close():
    sh("umount mnt && cryptsetup close vault")


def zero_header(disk):
    sh(f"dd if=/dev/zero of={disk} bs=1M count=2 conv=fsync status=none")
    sh(f"! cryptsetup isLuks {disk}")


def read_file(*how):
    return sh(f"{OPEN} {' '.join(how)} vault && mount /dev/mapper/vault mnt && cat mnt/file")


def test_export_takes_any_name_and_crypttabs_key(disk):
    write(crypttab.PATH, f"listed {disk} {Path('secret').absolute()} luks\n")
    for name in ("vault", "/dev/mapper/vault", "mnt", disk, "luks.img", "listed"):
        got = export(name).json
        assert (got["key_sha256"], got["data_units"]) == (DIGEST, 12288), name
    close()
    assert export("listed").json["key_sha256"] == DIGEST
    export("vault").refused("is no device, image, open volume or name in")


def test_a_volume_inside_another_is_not_taken_for_it(disk, undo):
    sh("umount mnt && dmsetup create inner --table '0 8192 linear /dev/mapper/vault 0'")
    undo("dmsetup remove inner")
    inner, other = "/dev/mapper/inner", write(Path("other.key"), KEY[::-1])
    assert export(inner, "-dsecret").json["key_sha256"] == DIGEST

    keyed = (*CHEAP_KDF, "--sector-size=512", "--key-size=512", "--volume-key-file", other)
    for layout, options in [("--header=header",) * 2, ("--offset=4096", "-dsecret")]:
        cryptsetup("luksFormat", *keyed, layout, inner, "secret")
        assert export(inner, "-dsecret", options).code == 1  # it holds noise
        assert base64.b64encode(KEY[::-1]).decode() in Path("b.xml").read_text()


# tier: test 6.1
def test_a_running_volume_gets_its_header_back(disk):
    uuid = sh(f"blkid -p -s UUID -o value {disk}")
    assert export("vault", "-dsecret").code == 0
    zero_header(disk)
    assert restore(disk, "--json").json["content"] == "ext4"
    close()
    assert sh(f"blkid -p -s UUID -o value {disk}") == uuid
    assert read_file(disk) == "precious\n"


def test_a_closed_volume_gets_either_kind_of_header(disk):
    assert export("vault", "-dsecret").code == 0
    close()
    zero_header(disk)
    assert restore(disk, "--header=detached").code == 0
    assert read_file("--header=detached", disk) == "precious\n"
    close()
    assert restore(disk).code == 0
    assert read_file(disk) == "precious\n"


def test_a_device_that_is_in_other_use_is_refused(disk):
    assert export("vault", "-dsecret").code == 0
    close()
    zero_header(disk)
    before = Path(disk).read_bytes()
    with open(os.open(disk, os.O_RDONLY | os.O_EXCL)):
        restore(disk, "--force").refused("is in use")
    sh(f"cryptsetup open --type plain -c aes-xts-plain64 -s 256 -d volume.key {disk} vault")
    restore(disk, "--force").refused("is in use")
    assert Path(disk).read_bytes() == before


def test_another_running_volume_keeps_its_header(disk):
    Path("other").mkdir()
    assert export(luks(Path("other"), key=KEY[::-1])[0], "-dsecret").code == 0
    uuid = sh(f"cryptsetup luksUUID {disk}")
    restore(disk, "--force", "--replace-header").refused("is in use")
    assert sh(f"cryptsetup luksUUID {disk}") == uuid


def test_files_inside_the_volume_are_noticed(disk):
    sh("mkdir mnt/folder && ln -s mnt/folder link")
    for number, name in enumerate(("vault", "luks.img")):
        outcome = command("key", "export", name, f"-olink/{number}.xml", "--plain", "-dsecret")
        assert outcome.code == 0 and "inside this very volume" in outcome.err
    assert export("vault", "-dsecret").err == ""
    zero_header(disk)
    outcome = restore(disk, "--header=mnt/header")
    assert outcome.code == 2 and "inside the volume" in outcome.err
    outcome = restore(disk, "--save=mnt/saved")
    assert outcome.code == 0 and "inside this very volume" in outcome.err


def test_bad_sectors_in_the_header(disk, undo):
    assert export("vault", "-dsecret").code == 0
    close()
    sh("dmsetup create failing", f"0 64 error\n64 16320 linear {disk} 64\n")
    undo("umount mnt; cryptsetup close vault; dmsetup remove failing")
    failing = "/dev/mapper/failing"
    outcome = command("key", "open", "b.xml", failing, "vault")
    assert outcome.code == 0 and "gives I/O errors" in outcome.err
    assert sh("mount -o ro /dev/mapper/vault mnt && cat mnt/file") == "precious\n"
    close()
    restore(failing).refused("--header FILE")
    assert restore(failing, "--header=detached").code == 0
    assert read_file("--header=detached", failing) == "precious\n"
