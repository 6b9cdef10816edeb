# SPDX-License-Identifier: GPL-2.0-only
"""Volumes that can and cannot move, and what holds the module afterwards."""

import os
import socket

from support.guest import sh
from support.lab import (
    FLAGS,
    HEADER,
    KEY,
    QUICK,
    add_key,
    digest,
    fill,
    ours,
    read,
    stock,
    table,
    users,
    writing,
)
from xts_aesni.libc import Call, syscall
from xts_aesni.volumes import holders

KEYCTL_INVALIDATE = 21


# tier: test 6.1
def test_verify_then_switch_a_mounted_volume_under_writes(lab, command):
    lab.luks("home", flags=FLAGS, driver=stock())
    lab.mount("home")
    before = table("home"), digest("home.img", HEADER)
    assert "logon" in before[0] and "no_read_workqueue" in before[0]

    with writing("home/file", 16):
        result = command("verify home --full -d key --json")
        assert (result.code, result.json["result"]) == (0, "match")
        assert result.json["drivers"] == [ours(), stock()]
        assert result.json["compared_bytes"] == result.json["volume_bytes"] == 1 << 20
        assert users() == 0

        result = command("switch home -d key")
        assert result == (0, f"home: moved from {stock()} to {ours()}\n", "")
        assert users() == 1

    assert (table("home"), digest("home.img", HEADER)) == before


# tier: test 6.1
def test_essiv_and_integrity_volumes_go_there_and_back_and_free_the_module(lab, command):
    lab.plain("essiv", "aes-xts-essiv:sha256", driver=stock())
    integrity = "--integrity hmac-sha256 --integrity-no-wipe --sector-size 4096"
    lab.luks("aead", integrity, "--integrity-no-journal", stock(), mebibytes=4)
    before = {name: (fill(name), table(name)) for name in ("essiv", "aead")}

    for side, driver, count in (("ours", ours(), 2), ("stock", stock(), 0)):
        result = command(f"switch --all --to {side} -d key --json")
        assert result.code == 0, result
        assert result.volume("essiv")["after"].startswith(f"essiv({driver},")
        assert result.volume("aead")["after"].endswith(f",{driver})")
        assert users() == count
        assert {name: (read(name), table(name)) for name in before} == before

    assert result.json["holders"] == []
    sh("rmmod xts_aesni")
    lab.callback(sh, "modprobe xts_aesni")
    assert {name: (read(name), table(name)) for name in before} == before


def test_a_read_only_luks1_volume_needs_no_passphrase(lab, command):
    lab.format("old", "--type luks1", mebibytes=3)
    lab.open("old", "--readonly", stock())
    before = table("old"), read("old")
    result = command("switch /dev/mapper/old")
    assert (result.code, users()) == (0, 1)
    assert (table("old"), read("old")) == before
    assert sh("blockdev --getro /dev/mapper/old") == "1\n"

    beneath = sh("losetup -n -O NAME -j old.img").strip()
    assert command(f"switch {beneath}") == (0, f"old: already on {ours()}\n", "")


# tier: test 6.1
def test_volumes_that_cannot_move_stay_as_they_are_and_the_rest_move(lab, command):
    lab.plain("cbc", "aes-cbc-plain64", KEY[:64])
    lab.plain("pinned", f"capi:{ours()}-plain64")
    lab.plain("resizing")
    lab.plain("willing")
    lab.luks("locked")
    data = {name: fill(name) for name in ("cbc", "pinned", "resizing", "willing", "locked")}
    shorter = table("resizing").replace("0 2048", "0 1024")
    sh("dmsetup load resizing", shorter)
    sh("cryptsetup luksSuspend locked")
    try:
        result = command("switch --all --to stock -d key --json")
    finally:
        sh("cryptsetup luksResume -d key locked")

    assert result.code == 1
    assert [volume["name"] for volume in result.json["volumes"]] == sorted(data)[1:]
    assert result.volume("willing")["result"] == "moved"
    reasons = {"pinned": "names one driver", "resizing": "new table", "locked": "luksResume"}
    for name, reason in reasons.items():
        assert result.volume(name)["result"] == "refused"
        assert reason in result.volume(name)["reason"]
        assert f"volume {name}" in result.json["holders"]
    assert holders.UNNAMED in result.json["holders"]  # the table that waits
    assert sh("dmsetup table --showkeys --inactive resizing") == shorter

    result = command("switch cbc")
    assert result.code == 1 and "not AES-XTS" in result.err
    assert {name: read(name) for name in data} == data


def test_a_volume_that_is_being_reencrypted_stays(lab, command):
    lab.format("data", "--luks2-keyslots-size 2m --offset 6144", mebibytes=4)
    sh(f"cryptsetup reencrypt -q --init-only {QUICK} -d key data.img")
    lab.open("data")
    before = table("data"), read("data"), digest("data.img", 3 * HEADER)
    result = command("switch data --to stock -d key")
    assert result.code == 1 and "reencrypt" in result.err
    assert (table("data"), read("data"), digest("data.img", 3 * HEADER)) == before


def test_a_key_in_the_users_keyring_serves_only_while_it_is_the_same(lab, command):
    key = add_key("disk", bytes.fromhex(KEY))
    lab.plain("data", key=":64:user:disk", driver=stock())
    data = fill("data")
    assert (command("switch data").code, users()) == (0, 1)

    add_key("disk", os.urandom(64))
    result = command("switch data --to stock")
    assert result.code == 2 and "not the one in use" in result.err

    syscall(Call.KEYCTL, KEYCTL_INVALIDATE, key)
    result = command("switch data --to stock")
    assert result.code == 1 and "in no keyring" in result.err
    assert (read("data"), users()) == (data, 1)


def test_a_socket_that_holds_the_module_is_a_finding(lab, command):
    with socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET) as holder:
        holder.bind(("skcipher", "xts(aes)"))
        result = command("switch --all --to stock")
    assert result.code == 1
    assert "AF_ALG" in result.out
    assert command("switch --all --to stock").code == 0


def test_bad_usage_moves_nothing(lab, command):
    lab.plain("data", driver=stock())
    for line, cause in {
        "switch": "name some volumes",
        "switch data --all": "not both",
        "switch data nothing": "is not an open dm-crypt volume, nor on one: name one of data",
        "switch data --to elsewhere": "invalid choice",
        "switch data -d missing": "cannot read missing",
        "switch data -d /dev/zero": "over 8 MiB",
        "switch data --header missing": "no header at missing",
    }.items():
        result = command(line)
        assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
        assert cause in result.err
    assert users() == 0
