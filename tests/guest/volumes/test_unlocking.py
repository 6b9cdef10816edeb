# SPDX-License-Identifier: GPL-2.0-only
"""Every way to give a LUKS2 volume's passphrase, right and wrong."""

import errno
import io
import os
import pty
import shutil
import sys
from pathlib import Path

from support.command import exit_code
from support.guest import sh
from support.lab import HEADER, PASSPHRASE, SMALL, add_key, digest, fill, read, stock, users
from xts_aesni import cli
from xts_aesni.luks.header import Header


def pipe(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))


def converse(line, answers):
    """Runs the command on a terminal, and types an answer at each prompt."""
    pid, terminal = pty.fork()
    if not pid:
        sys.stdin, sys.stdout, sys.stderr = open(0), open(1, "w"), open(2, "w")
        os._exit(cli.main(line.split()))
    screen = b""
    with open(terminal, "r+b", 0) as user:
        try:
            for count, answer in enumerate(answers, 1):
                while screen.count(b"Passphrase for") < count:
                    screen += user.read(4096)
                user.write(answer.encode())
            while True:
                screen += user.read(4096)
        except OSError:  # the command has exited
            return exit_code(pid), screen.decode()


def test_the_prompt_hides_what_is_typed_retries_and_asks_once_for_two_volumes(lab):
    lab.luks("one", driver=stock())
    lab.luks("two", driver=stock())
    assert converse("switch --all", ["\x03"])[0] == 130
    assert users() == 0

    code, screen = converse("switch --all", ["wrong\n", f"{PASSPHRASE}\n"])
    assert (code, users(), screen.count("Passphrase for")) == (0, 2, 2)
    assert PASSPHRASE not in screen


# tier: test 6.1
def test_wrong_secrets_change_nothing_and_right_ones_leave_no_key(lab, command, monkeypatch):
    lab.luks("data", driver=stock())
    data = fill("data")
    Path("wrong").write_text("wrong")
    pipe(monkeypatch, "wrong\n")
    for options, cause in {
        "": "wrong passphrase",
        "--to ours": "needs a passphrase",
        "-d wrong": "opens no key slot",
        "-d key --key-slot 5": "no such key slot",
        "--token-only": "no token opens it",
    }.items():
        result = command(f"switch data {options}")
        assert (result.code, result.err.count("\n")) == (2, 1)
        assert cause in result.err
    assert (read("data"), users()) == (data, 0)

    Path("typed").write_bytes(f"{PASSPHRASE}\r\n".encode())
    Path("padded").write_text(f"1234{PASSPHRASE}5678")
    pipe(monkeypatch, f"{PASSPHRASE}\n")
    for options, count in {
        "": 1,
        "--to stock -d wrong -d typed": 0,
        f"-d padded --keyfile-offset 4 --keyfile-size {len(PASSPHRASE)}": 1,
    }.items():
        assert (command(f"switch data {options}").code, users()) == (0, count)
    assert read("data") == data

    # The key is no longer where the kernel would look for it.
    monkeypatch.setattr(Header, "try_passphrase", lambda *_: 0)
    assert "in no keyring" in command("switch data --to stock -d key").err


def test_a_token_with_and_without_a_pin(lab, command, monkeypatch):
    lab.luks("data", driver=stock())
    sh("cryptsetup token add --token-id 3 --key-description token data.img")
    assert command("switch data --token-id 3").code == 2
    add_key("token", PASSPHRASE.encode())
    assert (command("switch data").code, users()) == (0, 1)

    # No token that takes a PIN can be emulated: put a lock in front of this one.
    real = Header.try_token

    def locked(header, token, pin=None):
        return real(header, token) if pin == b"1234" else -errno.ENOANO

    monkeypatch.setattr(Header, "try_token", locked)
    pipe(monkeypatch, "1234\n")
    assert (command("switch data --to stock --token-id 3").code, users()) == (0, 0)


def test_a_detached_header_must_be_the_one_in_use(lab, command):
    uuid = "--uuid 01234567-89ab-cdef-0123-456789abcdef"
    for header, options in (("stranger", ""), ("stale", uuid), ("header", uuid)):
        lab.format("data", f"{SMALL} --header {header} {options}")
    lab.open("data", "--header header", stock())
    before = fill("data"), digest("header")

    for options, cause in {
        "": "--header",
        "--header stranger": "neither in stranger",
        "--header stale": "not the one in use",
    }.items():
        result = command(f"switch data -d key {options}")
        assert (result.code, users()) == (2, 0)
        assert cause in result.err

    assert (command("switch data -d key --header stranger --header header").code, users()) == (0, 1)
    assert (read("data"), digest("header")) == before


def test_a_damaged_header_is_not_even_repaired(lab, command):
    lab.luks("data", driver=stock())
    with open(sh("losetup -n -O NAME -j data.img").strip(), "r+b", 0) as device:
        device.seek(0x5100)  # in the second copy's JSON
        device.write(b"damage")
        os.fsync(device.fileno())
    damaged = digest("data.img", HEADER)

    assert (command("switch data -d key").code, users()) == (0, 1)
    assert digest("data.img", HEADER) == damaged

    shutil.copy("data.img", "control.img")
    sh("cryptsetup luksDump control.img")
    assert digest("control.img", HEADER) != damaged


def test_a_volume_that_changes_during_the_prompt_is_left_alone(lab, command, monkeypatch):
    lab.luks("data", driver=stock())
    real = Header.try_passphrase

    def meanwhile(*args):
        sh("cryptsetup resize -d key --size 1024 data")
        return real(*args)

    monkeypatch.setattr(Header, "try_passphrase", meanwhile)
    result = command("switch data -d key")
    assert result.code == 2 and "changed it meanwhile" in result.err
    assert sh("blockdev --getsz /dev/mapper/data") == "1024\n"
