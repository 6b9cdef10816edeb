# SPDX-License-Identifier: GPL-2.0-only
"""Each verb's main use, and all that depends on the kernel's version."""

import pytest

from support.guest import sh
from support.lab import FLAGS, HEADER, KEY, digest, fill, ours, read, stock, table, users, writing

pytestmark = pytest.mark.kernels("6.1", "6.12", "7.3")


def test_status_tells_apart_two_volumes_open_at_once(lab, command):
    lab.plain("new", options="2 allow_discards sector_size:4096")
    lab.plain("old", key=KEY[:64], driver=stock())
    assert users() == 1

    result = command("status --json")
    assert result.code == 1
    assert "old" in result.err and "switch" in result.err
    assert result.json["new_volumes"] == result.json["paths"][0]["driver"] == ours()
    assert result.json["fallbacks"] == 0
    new, old = result.volume("new"), result.volume("old")
    assert (new["driver"], new["ours"]) == (ours(), True)
    assert (old["driver"], old["ours"]) == (stock(), False)
    assert (new["key_bits"], new["sector_size"], new["flags"]) == (512, 4096, ["allow_discards"])
    assert (old["key_bits"], old["sector_size"], old["flags"]) == (256, 512, [])
    assert KEY[:32] not in result.out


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
