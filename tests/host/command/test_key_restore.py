# SPDX-License-Identifier: GPL-2.0-only
"""`key restore`, and `key open`'s look at the plaintext, on images.  cryptsetup is the judge."""

import errno
import fcntl
import json
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import TOP
from support.command import Child, at_terminal, command, exit_code, fork
from support.samples import (
    CHEAP_KDF,
    KEY,
    NOISE,
    SWAP,
    backup,
    cryptsetup,
    luks,
    write,
    xts_units,
)
from xts_aesni import files
from xts_aesni.kernel import storage
from xts_aesni.keybackup import new_header, overwrite, plain_volume

IMAGE = Path("luks.img")


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(storage, "under", lambda _: storage.Storage("ext4", []))
    write(Path("new"), b"new\n\xff\0words")
    return tmp_path


def overlay(position, data):
    with IMAGE.open("r+b") as file:
        os.pwrite(file.fileno(), data, position)


def volume(*options, offset=4096, key=KEY, data=SWAP, lose=True):
    """Make IMAGE and its backup.  Return its UUID."""
    luks(Path(), f"--offset={offset}", *options, key=key, size=512 * offset + len(data))
    overlay(512 * offset, xts_units(key, 0, 512, data))
    outcome = command("key", "export", IMAGE, "-ob.xml", "--plain", "--key-file=secret", "--json")
    if lose:
        overlay(0, b"\xee" * min(512 * offset, 1 << 20))
    return outcome.json["comment"].split()[2].rstrip(",")


RESTORE = ("key", "restore", "b.xml", IMAGE, *CHEAP_KDF)


def restore(*options):
    return command(*RESTORE, "--key-file=new", *options)


def refused(*options, because):
    before = IMAGE.read_bytes(), os.listdir()
    restore(*options).refused(because)
    assert (IMAGE.read_bytes(), os.listdir()) == before


def dump(*options):
    argv = ["cryptsetup", "luksDump", "--batch-mode", "--disable-locks", *options]
    return subprocess.run(argv, capture_output=True, text=True, check=False).stdout


def key_in(header=IMAGE, passphrase="new"):
    digits = dump("--dump-master-key", "--key-file", passphrase, header).partition("MK dump:")[2]
    return bytes.fromhex(digits)


@pytest.mark.parametrize(
    ("version", "key", "offset"),
    [
        (1, KEY[:32], 2056),  # these four leave no room between header and data
        (1, KEY, 4040),
        (2, KEY, 568),
        (2, KEY[:32], 32768),
        (1, KEY, 8192),
        (2, KEY, 40_000),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else value,
)
@pytest.mark.new_tools
def test_the_header_comes_back_and_the_data_stays(version, key, offset):
    uuid = volume(f"--type=luks{version}", offset=offset, key=key)
    before = IMAGE.read_bytes()
    got = restore("--json").json
    assert (got["version"], got["uuid"], got["content"]) == (version, uuid, "swap")

    assert key_in() == key
    text = dump(IMAGE)
    assert re.search(rf"Version:\s+{version}\n(?s:.*)UUID:\s+{uuid}", text)
    if version == 1:
        assert re.search(rf"mode:\s+xts-plain64(?s:.*)Payload offset:\s+{offset}\n", text)
    else:
        assert json.loads(dump("--dump-json-metadata", IMAGE))["segments"]["0"] == {
            **{"type": "crypt", "encryption": "aes-xts-plain64", "sector_size": 512},
            **{"offset": str(512 * offset), "size": "dynamic", "iv_tweak": "0"},
        }

    saved = Path(got["saved"])
    size = saved.stat().st_size
    assert size <= min(512 * offset, 16 << 20) and saved.stat().st_mode & 0o777 == 0o600
    assert saved.read_bytes() + IMAGE.read_bytes()[size:] == before


def test_the_printed_command_undoes_it():
    volume()
    before = IMAGE.read_bytes()
    undo = restore("--save", "it's kept").out.partition("To undo:")[2]
    assert IMAGE.read_bytes() != before
    subprocess.run(undo, shell=True, check=True)
    assert IMAGE.read_bytes() == before


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("writes", range(len(overwrite.STEPS)))
def test_a_kill_leaves_no_header_or_a_working_one(version, writes):
    volume(f"--type=luks{version}")
    before = IMAGE.read_bytes()

    def steps(first):
        yield from first
        os.kill(os.getpid(), signal.SIGKILL)

    def die_midway():
        overwrite.STEPS = steps(overwrite.STEPS[:writes])

    assert exit_code(fork([*RESTORE, "--key-file=new"], die_midway)) == -signal.SIGKILL

    if not dump(IMAGE):
        assert restore().code == 0
    assert key_in() == KEY
    first = Path("luks.img.overwritten.1").read_bytes()
    assert first + IMAGE.read_bytes()[len(first) :] == before


def test_nothing_is_written_unless_it_is_saved(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    volume()
    refused("--save=new", because="new exists")
    refused("--save=none/saved", because="no folder none")
    monkeypatch.setattr(os, "fsync", full)
    refused(because="give --save")


@pytest.mark.parametrize("options", [[], ["--replace-header"]])
def test_of_two_at_once_only_one_succeeds(monkeypatch, options):
    def overtaken(*args, make=new_header.make):
        monkeypatch.setattr(new_header, "make", make)
        assert restore("--key-file=secret", *options).code == 0
        return make(*args)

    volume(lose=not options)
    monkeypatch.setattr(new_header, "make", overtaken)
    restore(*options).refused("another program has written")
    assert key_in(passphrase="secret") == KEY


def test_it_waits_for_cryptsetups_lock_on_an_image():
    volume()
    with IMAGE.open("rb") as image:
        fcntl.flock(image, fcntl.LOCK_SH)
        child = Child(*RESTORE, "--key-file=new")
        assert "waiting for" in child.stderr.readline()
        assert not dump(IMAGE)
    assert child.finish().code == 0 and key_in() == KEY


@pytest.mark.parametrize("what", ["a header", "swap", "perhaps raw data", "nothing of use"])
def test_the_only_copy_of_something_is_not_left_in_ram(monkeypatch, what):
    volume(lose=what != "a header", data=NOISE if what == "perhaps raw data" else SWAP)
    if what == "swap":
        overlay(0, SWAP)
    monkeypatch.setattr(storage, "under", lambda _: storage.Storage("tmpfs", []))
    if what == "nothing of use":
        assert restore("--replace-header", "--force").code == 0
    else:
        refused("--replace-header", "--force", because="give --save FILE on another disk")
        refused("--replace-header", "--force", "--save=chosen", because="on another disk")
        monkeypatch.setattr(storage, "under", lambda _: storage.Storage("overlay", []))
        refused("--replace-header", "--force", because="on another disk")
        assert "may not outlast" in restore("--replace-header", "--force", "--save=chosen").err
    assert key_in() == KEY


@pytest.mark.parametrize("version", [1, 2])
def test_a_header_backup_is_named_with_the_command_that_takes_it(version):
    volume(f"--type=luks{version}", lose=False)
    cryptsetup("luksHeaderBackup", IMAGE, "--header-backup-file=my header")
    overlay(0, bytes(1 << 20))
    outcome = command("key", "restore", "my header", IMAGE)
    outcome.refused("is a LUKS header")
    advice = outcome.err.split("`")[3].removeprefix("sudo ").replace("DEVICE", str(IMAGE))
    subprocess.run(f"{advice} --batch-mode", shell=True, check=True)
    assert key_in(passphrase="secret") == KEY


@pytest.mark.parametrize("version", [1, 2])
def test_a_detached_header_is_never_sent_to_the_device(version):
    luks(Path(), f"--type=luks{version}", "--header=detached", "--offset=0")
    outcome = command("key", "show", "detached")
    outcome.refused("cryptsetup open --header detached")
    assert "luksHeaderRestore" not in outcome.err


@pytest.mark.parametrize("version", [1, 2])
def test_the_manuals_remedy_for_wipefs(version):
    volume(f"--type=luks{version}", lose=False)
    subprocess.run(["wipefs", "--all", IMAGE], check=True)
    assert not dump(IMAGE)
    remedy = re.search("`(printf .*?)`", (TOP / "docs/key-backup.md").read_text())[1]
    subprocess.run(remedy.replace("\\|", "|").replace("IMAGE", str(IMAGE)), shell=True, check=True)
    assert key_in(passphrase="secret") == KEY


def test_the_manuals_remedy_for_a_damaged_start():
    volume(lose=False)
    overlay(0, b"\xee" * 4096)
    cryptsetup("repair", IMAGE)
    assert IMAGE.read_bytes().startswith(b"LUKS") and key_in(passphrase="secret") == KEY


def test_a_good_header_is_kept_unless_told_otherwise():
    volume(lose=False)
    refused(because="still has its LUKS header")
    overlay(0, bytes(4096))  # the second copy survives
    refused("--force", because="still has its LUKS header")
    assert restore("--replace-header").code == 0
    assert (key_in(), key_in(passphrase="secret")) == (KEY, b"")


def test_a_mistaken_luksformat_is_undone():
    volume(offset=8192)
    cryptsetup("luksFormat", *CHEAP_KDF, "--type=luks1", IMAGE, "secret")
    refused(because="header of another volume")
    assert restore("--replace-header").code == 0
    assert key_in() == KEY


@pytest.mark.parametrize("content", ["dos partitions", "swap"])
def test_other_content_in_the_headers_place_is_kept(content):
    volume()
    entry = struct.pack("<4xB3xII", 0x83, 2048, 2560).ljust(64, b"\0")
    overlay(0, SWAP if content == "swap" else bytes(446) + entry + b"\x55\xaa")
    refused(because=f"holds {content}")
    refused("--force", because=f"holds {content}")
    assert restore("--header=detached").code == 0
    assert restore("--replace-header").code == 0
    assert key_in() == KEY


def test_a_header_beyond_repair_is_not_other_content():
    volume("--type=luks1", lose=False)
    overlay(104, b"\xee" * 8)  # the data's offset and the key's size
    assert restore().code == 0
    assert key_in() == KEY


def test_a_header_whose_key_slots_were_erased_has_no_newer_key():
    volume(lose=False)
    cryptsetup("erase", IMAGE)
    assert restore("--replace-header").code == 0


def test_a_newer_key_is_kept_unless_told_twice():
    uuid = volume()
    luks(Path(), f"--uuid={uuid}", key=KEY[::-1])
    for options in ([], ["--replace-header"], ["--force"]):
        refused(*options, because="has had a new key since this backup")
    assert restore("--replace-header", "--force").code == 0
    assert key_in() == KEY


@pytest.mark.new_tools
def test_an_unfinished_reencryption_is_always_refused():
    volume(lose=False)
    start = ("reencrypt", "--init-only", "--force-offline-reencrypt", "--disable-locks")
    cryptsetup(*start, *CHEAP_KDF, "--key-file=secret", IMAGE)
    for options in ([], ["--replace-header", "--force"], ["--header=detached"]):
        refused(*options, because="it is being reencrypted")


def test_a_saved_file_that_others_can_read_gets_a_note(monkeypatch):
    def as_on_fat(path, content, _):
        write(path, content).chmod(0o755)

    volume()
    monkeypatch.setattr(files, "write", as_on_fat)
    assert "cannot keep it private" in restore().err


def test_noise_is_refused_unless_told_otherwise():
    volume(data=NOISE)
    refused(because="blkid recognises nothing")
    refused("--replace-header", because="or give --force")
    refused("--header=detached", because="or give --force")
    assert restore("--force", "--json").json["content"] is None
    assert key_in() == KEY


def test_no_option_lets_it_reach_data():
    volume()
    os.truncate(IMAGE, 8 << 20)
    refused("--offset=8192", "--force", because="would reach the data at sector 4096")

    os.unlink("b.xml")
    volume(offset=8192, data=NOISE)
    cryptsetup("luksFormat", *CHEAP_KDF, "--type=luks1", IMAGE, "secret")
    refused("--force", "--replace-header", because="would reach the data at sector 4096")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("offset", [0, 4096])
def test_a_detached_header(version, offset):
    uuid = "0b5e55ed-0000-4000-8000-000000001619"
    comment = f"LUKS{version} volume {uuid}, data at sector {offset}."
    write(Path("b.xml"), backup(start=0, units=512).replace("Caf\xe9 &amp; bar", comment))
    before = write(IMAGE, bytes(512 * offset) + xts_units(KEY, 0, 512, SWAP)).read_bytes()
    if not offset:
        refused(because="--header")
    refused("--header=new", because="new exists")

    assert restore("--header=detached", "--json").json["saved"] is None
    assert (key_in("detached"), IMAGE.read_bytes()) == (KEY, before)
    assert os.stat("detached").st_mode & 0o777 == 0o600
    export = ("key", "export", IMAGE, "--header=detached", "--key-file=new", "--plain", "--json")
    assert command(*export, "-oagain.xml").json["comment"] == comment


def test_another_programs_backup():
    write(IMAGE, bytes(2 << 20) + xts_units(KEY, 0, 512, SWAP))
    for scope, options, reason in [
        ({"start": 0}, [], "give --offset"),
        ({"start": 0}, ["--offset=8", "--force"], "offset is too small"),
        ({"start": 5}, ["--offset=2MiB"], "its first tweak is 5"),
        ({"start": 0, "unit_bits": 32768}, ["--offset=2MiB"], "have 32768 bits"),
    ]:
        write(Path("b.xml"), backup(units=64, **scope))
        refused(*options, because=reason)
    write(Path("b.xml"), backup(start=0, units=512))
    assert restore("--offset=2MiB", "--json").json["uuid"] in dump(IMAGE)
    assert key_in() == KEY


def test_a_faulty_passphrase_or_option_writes_nothing():
    volume()
    refused("--key-file=/dev/null", because="needs a passphrase")
    refused("--key-file=absent", because="cannot read absent")
    refused("--pbkdf=rot13", because="rot13")
    refused("--pbkdf-force-iterations=1", because="iteration count is too low")


def test_the_passphrase_is_typed_twice():
    volume()
    outcome = at_terminal(RESTORE, {"New passphrase": b"open sesame", "Again": b"open barley"})
    assert outcome.code == 2 and "passphrases differ" in outcome.err and not dump(IMAGE)
    outcome = at_terminal(RESTORE, {"New passphrase": b"open sesame", "Again": b"open sesame"})
    assert outcome.code == 0 and "sesame" not in outcome.err
    assert key_in(passphrase="secret") == KEY


@pytest.fixture
def opening(monkeypatch):
    """`key open`, where a file named `mapped` stands for the mapping."""
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(plain_volume, "activate", lambda *_: Path("mapped").touch())
    return ("key", "open", "b.xml", IMAGE, "name")


def test_open_says_what_it_found(opening):
    volume()
    outcome = at_terminal([*opening, "--read-write"], {})
    assert (outcome.code, outcome.err.strip()) == (0, "")
    assert command(*opening).out.endswith("read-only, holding swap\n")


def test_open_gets_past_bad_sectors(opening, monkeypatch):
    def failing(descriptor, size, position, pread=os.pread):
        if position > 512 * 4200:
            raise OSError(errno.EIO, "Input/output error")
        return pread(descriptor, size, position)

    volume()
    monkeypatch.setattr(os, "pread", failing)
    assert command(*opening, "--json").json["content"] == "swap"


def test_open_takes_a_key_with_equal_halves(opening):
    write(IMAGE, NOISE)
    write(Path("b.xml"), backup(KEY[:32] * 2, units=512))
    assert command(*opening).code == 0


def test_open_warns_of_noise(opening):
    volume(data=NOISE)
    for outcome in (
        at_terminal(opening, {}),
        at_terminal([*opening, "--read-write", "--force"], {}),
        command(*opening, "--read-write", "--force"),
    ):
        assert outcome.code == 0 and "blkid recognises nothing" in outcome.err


@pytest.mark.parametrize("because", ["blkid recognises nothing", "holds swap"])
def test_open_allows_no_doubtful_writes_with_nobody_to_ask(opening, because):
    volume(data=SWAP if because == "holds swap" else NOISE)
    if because == "holds swap":
        overlay(0, SWAP)
    command(*opening, "--read-write").refused(because, "--force")
    assert not os.path.exists("mapped")


@pytest.mark.parametrize(("answer", "code"), [(b"", 2), (b"n", 2), (b" Yes ", 0)])
def test_open_asks_before_it_allows_writes_to_noise(opening, answer, code):
    volume(data=NOISE)
    outcome = at_terminal([*opening, "--read-write"], {"[y/N]": answer})
    assert (outcome.code, os.path.exists("mapped")) == (code, not code)


def test_open_finds_a_signature_at_the_end_of_a_large_volume(opening):
    size = 1 << 30
    raid = (0xA92B4EFC).to_bytes(4, "little") + bytes(4) + (90).to_bytes(4, "little")
    block = raid.ljust(32, b"\0") + (1024).to_bytes(4, "little")
    os.truncate(write(IMAGE, b""), size)
    at = size - (64 << 10)
    overlay(at, xts_units(KEY, 5 + at // 512, 512, block.ljust(4096, b"\0")))
    write(Path("b.xml"), backup(units=size // 512))
    assert command(*opening, "--json").json["content"] == "linux_raid_member"
