# SPDX-License-Identifier: GPL-2.0-only
"""A lost header is told from one that is detached or unreadable, and every verb says the same."""

import os
from pathlib import Path

import pytest

from support.guest import sh
from support.lab import QUICK, SMALL, Disk, done, stock, users
from xts_aesni import volumes
from xts_aesni.luks import crypttab, header

pytestmark = pytest.mark.usefixtures("own_files")

WARNING = "xts-aesni: data: do not close it or reboot: "
OTHER = "01234567-89ab-cdef-0123-456789abcdef"


def state():
    return volumes.read("data").header_state


def zero(path, start, size):
    with open(path, "r+b", 0) as file:
        os.pwrite(file.fileno(), bytes(size), start)


# tier: test 6.1
def test_every_verb_warns_first_and_once(lab, command):
    lab.luks("data", driver=stock())
    assert state() == "found"
    zero("data.img", 0, 1 << 15)
    result = command("status --prometheus")
    assert 'xts_aesni_volume_header_lost{volume="data"} 1' in result.out
    for line in ("switch data -d key", "tune data -d key --apply --flags none"):
        said = command(line)
        assert (said.code, said.err) == (2, result.err) and said.err.startswith(WARNING)


def test_status_finds_fault_unless_it_is_to_read_no_header(lab, command):
    lab.luks("data")
    zero("data.img", 0, 1 << 15)
    result = command("status --json")
    assert (result.code, result.volume("data")["header"]) == (1, "lost")
    result = command("status --json --no-headers")
    assert (result.code, result.volume("data")["header"]) == (done(), None)


@pytest.mark.parametrize("version", ["luks1", "luks2"])
def test_what_counts_as_lost(lab, version):
    options = f"--type {version} --offset 4096"
    lab.format("data", options, 3)
    lab.open("data")
    whole, uuid = Path("data.img").read_bytes(), volumes.read("data").luks_uuid
    loop = volumes.read("data").device

    def after(harm):
        harm()
        found = state()
        with open("data.img", "r+b") as image:
            image.write(whole)
        return found

    def reformat(more=""):
        lab.format("other", f"{options} {more}", 3)
        sh("dd if=other.img of=data.img bs=1M count=2 conv=notrunc status=none")

    assert after(lambda: None) == "found"
    assert after(reformat) == "lost"
    assert after(lambda: sh(f"cryptsetup erase -q {loop}")) == "lost"
    assert after(lambda: zero("data.img", 1 << 16, 4096)) == "lost"  # in its only key slot
    # LUKS2 has a second copy.  LUKS1's table has the key, which tells more than a UUID.
    assert after(lambda: zero("data.img", 0, 4096)) == {"luks1": "lost", "luks2": "found"}[version]
    if version == "luks1":
        assert after(lambda: reformat(f"--uuid {uuid}")) == "lost"
        assert after(lambda: sh(f"cryptsetup luksUUID -q --uuid {OTHER} {loop}")) == "found"


def test_luks1_still_moves_after_the_warning(lab, command):
    lab.format("data", "--type luks1", 3)
    lab.open("data", driver=stock())
    zero("data.img", 0, 4096)
    result = command("switch data")
    assert (result.code, users()) == (done(), 1) and result.err.startswith(WARNING)


@pytest.mark.parametrize("offset", [0, 2048])
def test_a_detached_header_is_lost_only_if_it_is_seen_to_be(lab, offset):
    lab.image("head")
    lab.format("data", f"--header head.img --luks2-keyslots-size 512k --offset {offset}")
    lab.open("data", "--header head.img")
    assert state() == ("lost" if offset else "detached")  # room for a header, and no word of one
    for place in ("head.img", "absent", "/header:LABEL=stick"):
        crypttab.PATH.write_text(f"data data.img none header={place}")
        assert state() == ("found" if place == "head.img" else "detached")
    crypttab.PATH.write_text("data data.img none header=head.img")
    zero("head.img", 0, 1 << 15)
    assert state() == "lost"


def test_a_sick_disk_is_no_lost_header_and_does_not_hold_status(lab, command):
    lab.plain("plain")
    disk = Disk(lab)
    sh(f"cryptsetup luksFormat -q {QUICK} {SMALL} -d key {disk.node}")
    os.symlink(disk.node, "data.img")
    lab.open("data")
    disk.become("0 4096 error")
    assert state() == "unreadable"
    disk.stall(reads=True)
    result = command("status --json --timeout 2")
    assert [volume["header"] for volume in result.json["volumes"]] == ["unreadable", "not_luks"]
    assert result.code == done() and "disk: slow to answer" in result.err


def test_a_disk_that_is_gone_gets_no_path_and_no_advice_to_switch(lab, command):
    lab.luks("data", driver=stock())
    os.truncate("data.img", 0)
    sh("losetup -c $(losetup -n -O NAME -j data.img)")
    result = command("status --json")
    assert [result.volume("data")[key] for key in ("device", "header")] == [None, "unreadable"]
    assert "is missing" in result.err and "switch" not in result.err


def test_a_header_is_loaded_once_and_unlocked_once(lab, command, monkeypatch):
    def counted(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: (calls.append(name), real(*a, **k))[1])

    lab.luks("data", driver=stock())
    calls = []
    counted(header.Header, "__init__")
    counted(header.Header, "try_passphrase")
    line = "tune data -d key --apply --flags no_read_workqueue --rounds 2 --runtime 10"
    assert command(line).code == 0
    assert command("tune data -d key --undo").code == 0
    assert calls == ["__init__", "try_passphrase", "__init__"] * 2  # again under the lock, to write
