# SPDX-License-Identifier: GPL-2.0-only
"""Unlocking with what the system knows, on images.  `key export` shows which key came out."""

import hashlib
import json
import os
import resource
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support import LAUNCHER
from support.command import command
from support.samples import CHEAP_KDF, KEY, cryptsetup, luks, write
from xts_aesni import memory, system
from xts_aesni.kernel import reader
from xts_aesni.luks import attempt, crypttab, header

SECRET = "open sesame"
UUID = "01234567-89ab-cdef-0123-456789abcdef"
MIB = 1 << 20


@pytest.fixture(scope="module")
def formatted(tmp_path_factory):
    return luks(tmp_path_factory.mktemp("luks"), f"--uuid={UUID}")[0].read_bytes()


@pytest.fixture(autouse=True)
def here(formatted, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(crypttab, "PATH", tmp_path / "crypttab")
    monkeypatch.setattr(system, "CMDLINE", tmp_path / "cmdline")
    monkeypatch.setattr(crypttab, "DISKS", tmp_path / "disk")
    monkeypatch.setattr(attempt, "KEY_FOLDERS", [tmp_path / "keys.d"])
    monkeypatch.setattr(os, "isatty", lambda _: False)
    monkeypatch.setattr(sys, "stdin", None)
    write(Path("img"), formatted)
    write(Path("secret"), SECRET)
    write(Path("wrong"), "wrong")
    return tmp_path


def export(*options, device="img"):
    Path("b.xml").unlink(missing_ok=True)
    return command("key", "export", device, "-ob.xml", "--plain", "--json", *options)


def opens(*options, **more):
    outcome = export(*options, **more)
    assert outcome.code == 0, outcome.err
    return outcome.json["key_sha256"] == hashlib.sha256(KEY).hexdigest()


def table(text):
    write(crypttab.PATH, text)


def add_slot(passphrase, *options):
    new = write(Path("new"), passphrase)
    cryptsetup("luksAddKey", *(options or CHEAP_KDF), "-d", "secret", "img", new)


@pytest.mark.parametrize(
    "text",
    [
        "data img secret",
        f"data UUID={UUID} secret luks,discard",
        f'data UUID="{UUID.upper()}" secret -',
        f"data /dev/disk/by-uuid/{UUID} secret none",
        "data LABEL=my\\040disk secret",
        "\ufeff# <name> <device>\r\n\r\nother x y\r\n \tdata\timg  secret\tluks \r\n",
        "lonely\ndata img two\\040words luks # a remark",
        "data img two\\0040words",
        "data img padded luks,keyfile-offset=3,keyfile-size=11",
        "data img secret keyslot=0,tries=1,x-initrd.attach,keyfile-erase",
        "data img wrong\nagain img secret",
    ],
)
def test_crypttabs_key(text):
    write(Path("two words"), SECRET)
    write(Path("padded"), f"pad{SECRET}pad")
    Path("disk/by-label").mkdir(parents=True)
    Path("disk/by-label/my\\x20disk").symlink_to("../../img")
    table(text)
    assert opens()
    assert Path("secret").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#data img secret", "it needs a passphrase: "),
        ("data other.img secret", "it needs a passphrase: "),
        ("data img gone", "cannot read gone"),
        ("data img wrong", "wrong does not fit"),
        ("data img secret key-slot=1", "secret does not fit"),
        ("data img secret keyfile-size=many", "keyfile-size=many is not a number"),
        ("data img secret keyfile-size=999999999999", "over 1 GiB"),
        ("data img /dev/urandom", "over 8 MiB"),
        ("data img key:LABEL=stick", "by-label/stick, which holds key, is not connected"),
    ],
)
def test_why_crypttab_did_not_help(text, cause):
    table(text)
    export().refused(cause)
    assert opens("-d", "secret")


OTHER = UUID.replace("0", "9")


@pytest.mark.parametrize(
    ("words", "known"),
    [
        (f"quiet rd.luks.name={UUID}=root rd.luks.key={UUID}=secret", True),
        (f'luks.uuid=luks-{UUID.upper()} "luks.key=secret"', True),
        (f"rd.luks.key=wrong rd.luks.key={UUID}=padded rd.luks.options=keyfile-offset=3", True),
        ("rd.luks.key=secret", True),
        (f"cryptdevice=UUID={UUID}:root:allow-discards cryptkey=rootfs:secret", True),
        (f"rd.luks.uuid={OTHER} rd.luks.key=secret", False),
        (f"rd.luks.key={OTHER}=secret", False),
        ("cryptdevice=img:root cryptkey=/dev/sdb:0:512 rd.luks= rd.luks.key cryptdevice", False),
    ],
)
def test_the_kernels_command_line(words, known):
    write(Path("padded"), f"pad{SECRET}")
    write(system.CMDLINE, f"{words}\n")
    assert opens() if known else "needs a passphrase" in export().err


def test_no_options_are_offered_that_would_displace_crypttabs():
    def lines(words):
        write(system.CMDLINE, f"rd.luks.uuid={UUID} {words}")
        entries = crypttab.Boot().entries_for("root", Path("img"), UUID)
        return [entry.line([*entry.words, "new"]) for entry in entries if entry.start]

    assert lines("rd.luks.options=discard") == [f"rd.luks.options={UUID}=discard,new"]
    table("root img none tpm2-device=auto")
    assert lines("rd.luks.options=discard") == ["root img none tpm2-device=auto,new"]
    assert lines(f"rd.luks.options={UUID}=luks")[1] == f"rd.luks.options={UUID}=luks,new"


def test_the_initramfs_own_crypttab():
    write(Path("crypttab.initramfs"), f"root UUID={UUID} secret")
    assert opens()


def test_both_ways_to_write_a_comma():
    table("data img - header=a\\,b,keyscript=c\\054d,luks")
    (entry,) = crypttab.read()
    assert (entry.key, entry.options) == (None, {"header": "a,b", "keyscript": "c,d", "luks": ""})


def test_the_folder_of_keys_and_an_empty_passphrase():
    add_slot("")
    table("data img none try-empty-password=no")
    export().refused("needs a passphrase")
    table("data img none try-empty-password")
    assert opens() and opens("--token-only", "-d", "new")

    table("data img none")
    Path("keys.d").mkdir()
    write(Path("keys.d/data.key"), SECRET)
    assert opens()
    export("--token-only").refused("no token opens it")


def test_crypttabs_detached_header():
    write(Path("data"), bytes(4 * MIB))
    table("data data secret header=img")
    assert opens(device="data")


def test_a_key_server_learns_the_volumes_name():
    table("data img server")
    clients = []
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("server")
        server.listen()

        def serve():
            client, address = server.accept()
            clients.append(address)
            with client:
                client.sendall(SECRET.encode())

        threading.Thread(target=serve, daemon=True).start()
        assert opens()
    assert clients[0].startswith(b"\0") and clients[0].endswith(b"/cryptsetup/data")


def test_a_keyscript_runs_only_when_allowed(here):
    said = "$1|$CRYPTTAB_NAME|$CRYPTTAB_KEY|$CRYPTTAB_SOURCE|$CRYPTTAB_OPTION_luks|$CRYPTTAB_TRIED"
    write(Path("script"), f'#!/bin/sh\necho "{said}" >ran\ncat "$1"\n').chmod(0o700)
    table(f"data img secret luks,keyscript={here}/script")
    export().refused("needs --run-keyscript")
    assert not Path("ran").exists()
    assert opens("--run-keyscript")
    assert Path("ran").read_text() == f"secret|data|secret|{here}/img|yes|0\n"
    table(f"data img gone keyscript={here}/script")
    export("--run-keyscript").refused("failed with exit status 1")


def test_what_cryptsetup_takes():
    large = os.urandom(9 * MIB)
    add_slot(large, *CHEAP_KDF, f"--new-keyfile-size={len(large)}")
    export("-d", "new").refused("over 8 MiB")
    assert opens("-d", "new", "-l", len(large), "-S", 1)
    assert opens("-d", "secret", "--keyfile-size=0", "--keyfile-offset=0")

    assert opens("--volume-key-file", "wrong", "--volume-key-file", write(Path("whole"), KEY))
    export("--volume-key-file", write(Path("other"), KEY[::-1])).refused("not this volume's")

    piped = [sys.executable, LAUNCHER, "key", "export", "img", "-opiped", "--plain", "-d-"]
    subprocess.run([*piped, "--keyfile-offset=3"], input=f"pad{SECRET}".encode(), check=True)


def test_a_slot_that_is_to_be_ignored_is_tried_only_by_number():
    cryptsetup("config", "--priority=ignore", "--key-slot=0", "img")
    export("-d", "secret").refused("opens no key slot")
    assert opens("-d", "secret", "--key-slot=0")


def test_a_slot_too_large_for_memory_is_passed_over(monkeypatch):
    add_slot("costly", "--pbkdf=argon2id", "--pbkdf-memory=8192", "--pbkdf-force-iterations=4")
    cryptsetup("config", "--priority=prefer", "--key-slot=1", "img")
    assert opens("-d", "new")
    monkeypatch.setattr(memory, "available", lambda: 39 * MIB)
    export("-d", "new").refused("key slot 1 needs 40 MiB", "only 39 MiB")
    assert opens("-d", "secret")


def test_free_memory_heeds_every_control_group_above_us(monkeypatch):
    monkeypatch.setattr(memory, "MEMINFO", write(Path("meminfo"), "MemAvailable:  9000 kB\n"))
    monkeypatch.setattr(memory, "OWN_GROUP", write(Path("own"), "0::/slice/unit\n"))
    monkeypatch.setattr(memory, "GROUPS", Path("groups"))
    Path("groups/slice/unit").mkdir(parents=True)
    write(Path("groups/slice/unit/memory.max"), "max\n")
    assert memory.available() == 9000 * 1024
    for name, text in {"max": "900", "current": "700", "stat": "anon 5\ninactive_file 30"}.items():
        write(Path(f"groups/slice/memory.{name}"), f"{text}\n")
    assert memory.available() == 230


def test_a_token_with_no_plugin_or_a_damaged_one_is_named():
    for token in ({"type": "acme"}, {"type": "clevis", "jwe": 7}):
        text = write(Path("token"), json.dumps({**token, "keyslots": ["0"]}))
        cryptsetup("token", "import", "--json-file", text, "img")
    export().refused("token 0, acme, gave no key", "clevis token is damaged")
    assert "acme" not in export("--token-type=clevis").err


def test_a_damaged_copy_is_passed_over_and_left_as_it_is():
    expected = header.Header(Path("img")).metadata
    with open("img", "r+b") as image:
        os.pwrite(image.fileno(), b"damage", 4100)
    damaged = Path("img").read_bytes()
    assert header.Header(Path("img")).metadata == expected
    assert opens("-d", "secret") and Path("img").read_bytes() == damaged


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize("size", ["64k", "4m"])
def test_metadata_of_any_size(size, damaged):
    Path("large").mkdir()
    image = write(Path("large/img"), bytes(24 * MIB))
    layout = ("--type=luks2", f"--luks2-metadata-size={size}", "--sector-size=512")
    key = f"--master-key-file={write(Path('whole'), KEY)}"
    cryptsetup("luksFormat", "-q", *layout, *CHEAP_KDF, key, image, "secret")
    with image.open("r+b") as file:
        file.write(bytes(4096 * damaged))
    assert opens("-d", "secret", device=image)


def fail_reads_at(monkeypatch, bad, failure=None):
    def read(self, offset, size, real=reader.Reader.read):
        if not offset <= bad < offset + size:
            return real(self, offset, size)
        if failure:
            raise failure

    monkeypatch.setattr(reader.Reader, "read", read)


@pytest.mark.parametrize(
    ("layout", "bad"),
    [("--type=luks1", 8192), ("--type=luks2", 40960), ("--luks2-metadata-size=64k", 8192)],
)
def test_a_bad_sector_costs_only_the_part_that_it_is_in(monkeypatch, layout, bad):
    write(Path("img"), bytes(24 * MIB))
    key = f"--master-key-file={write(Path('whole'), KEY)}"
    cryptsetup("luksFormat", layout, "--sector-size=512", *CHEAP_KDF, key, "img", "secret")
    add_slot("second")
    fail_reads_at(monkeypatch, bad)
    assert opens("-d", "new")
    if "metadata" not in layout:
        export("-d", "secret").refused("I/O error in the LUKS header")


def test_a_header_that_is_slow_to_fail_can_still_be_replaced_by_a_detached_one(monkeypatch):
    assert opens("-d", "secret")
    fail_reads_at(monkeypatch, 0, reader.Failing())
    options = ("--header=h", "--force", "-dsecret", *CHEAP_KDF)
    restored = command("key", "restore", "b.xml", "img", *options)
    assert restored.code == 0
    cryptsetup("open", "--test-passphrase", "-dsecret", "h")


def test_a_header_that_is_cut_short_is_called_by_its_own_name():
    os.truncate("img", 40960)
    assert "/proc/self" not in (outcome := export("-d", "secret")).err and outcome.code == 2


def test_hundreds_of_headers_at_the_usual_limit_on_open_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        with memory.guarded():
            held = [header.Header(Path("img")) for _ in range(200)]
        assert {each.uuid for each in held} == {UUID}
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_token_that_may_want_a_touch_comes_after_all_that_need_nobody(monkeypatch):
    asked = []
    monkeypatch.setattr(header.Header, "try_token", lambda _, n, pin: (asked.append(n), -1)[1])
    kinds = enumerate(("systemd-fido2", "systemd-tpm2", "systemd-pkcs11"))
    tokens = {number: {"type": kind, "keyslots": ["0"]} for number, kind in kinds}
    monkeypatch.setattr(header.Header, "tokens", lambda _: tokens)
    export().refused("needs a passphrase")
    assert asked == [1, 0, 2]

    add_slot("")
    table("data img none try-empty-password")
    assert opens() and asked[3:] == [1]


def test_a_plugin_that_never_answers_is_named_and_left_behind(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(header.Header, "_ask_token", lambda *_: release.wait() - 2)
    text = write(Path("token"), json.dumps({"type": "acme", "keyslots": ["0"]}))
    cryptsetup("token", "import", "--json-file", text, "img")
    try:
        outcome = export("--timeout=2")
        assert "xts-aesni: waiting for token 0 of img (acme)\n" in outcome.err
        assert outcome.code == 2 and "gave up waiting for token 0" in outcome.err
        add_slot("")
        table("data img none try-empty-password")
        assert opens("--timeout=1")
    finally:
        release.set()
