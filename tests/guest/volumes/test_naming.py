# SPDX-License-Identifier: GPL-2.0-only
"""Volumes by the names that their owner knows, many at once, and on LVM."""

import os
from pathlib import Path

import pytest

from support.command import command as run
from support.guest import priorities, sh
from support.lab import FLAGS, KEY, digest, done, fill, ours, read, state, stock, table, users
from xts_aesni import volumes
from xts_aesni.errors import Error
from xts_aesni.kernel import mapper
from xts_aesni.luks.unlock import Offer
from xts_aesni.volumes import move, naming

LVM = "--config 'activation{udev_sync=0 udev_rules=0} devices{obtain_device_list_from_udev=0}'"


def names(text):
    return [volume.name for volume in naming.resolve([text], Offer())]


def test_by_name_node_device_or_image(lab, tmp_path):
    lab.luks("data")
    lab.mapped("'my disk'", f"0 8 crypt aes-xts-plain64 {KEY} 0 {lab.loop('spaced')} 0")
    loop = sh("losetup -n -O NAME -j data.img").strip()
    os.symlink(loop, "link")
    for text in ("data", "/dev/mapper/data", volumes.read("data").node, loop, "link", "data.img"):
        assert names(text) == ["data"]
    assert names("my disk") == names("/dev/mapper/my disk") == ["my\\x20disk"]

    by_uuid = Path("/dev/disk/by-uuid")
    by_uuid.mkdir(parents=True, exist_ok=True)
    (by_uuid / "1234").symlink_to(loop)
    lab.callback((by_uuid / "1234").unlink)
    assert names("UUID=1234") == names('UUID="1234"') == ["data"]

    lab.mount("data")
    os.mkdir("data/folder")
    assert names(f"{tmp_path}/data/") == ["data"]
    for text in ("data/folder", "/proc", "", "key", "/dev/null", "UUID=5678"):
        with pytest.raises(Error, match="not an open dm-crypt volume"):
            names(text)


def test_a_cascade_and_an_integrity_volume_go_by_their_outer_names(lab):
    device = lab.loop("vera")
    for name, cipher, beneath in (
        ("vera_1", "aes-xts-plain64", device),
        ("vera", "aes-cbc-plain64", "/dev/mapper/vera_1"),
    ):
        line = f"0 2048 crypt {cipher} {KEY[:64]} 0 {beneath} 0"
        sh(f"dmsetup create -u CRYPT-TCRYPT-{name} {name}", line)
        lab.callback(sh, f"dmsetup remove {name}")
    assert names("vera") == names(device) == ["vera_1"]

    lab.luks("aead", "--integrity hmac-sha256 --integrity-no-wipe", mebibytes=4)
    assert names("aead.img") == ["aead"]
    result = run("switch", "aead", "--to", "stock", "-d", "key")
    assert result.code == 1 and "integrity tag" in result.err


def test_lvm_on_luks_is_named_and_moved_with_its_flags(lab, command, tmp_path):
    for name in ("one", "two", "apart"):
        lab.luks(name, flags=FLAGS, driver=stock(), mebibytes=6)
    sh(f"vgcreate {LVM} -s 1m my-vg /dev/mapper/one /dev/mapper/two")
    lab.callback(sh, f"vgchange {LVM} -an my-vg")
    sh(f"lvcreate {LVM} -n small -l 1 my-vg /dev/mapper/two")
    sh(f"lvcreate {LVM} -n wide -l 100%FREE my-vg")
    lab.mount("my--vg-wide")
    for text in ("my-vg/small", "/dev/my-vg/small", "/dev/mapper/my--vg-small"):
        assert names(text) == ["two"]

    before = table("one"), table("two")
    Path("my--vg-wide/file").write_text("kept")
    mount_point = tmp_path / "my--vg-wide"
    result = command(f"verify {mount_point} -d key --json")
    assert (result.code, len(result.json["volumes"])) == (done(), 2)
    assert (command(f"switch {mount_point} -d key").code, users()) == (done(), 2)
    assert (table("one"), table("two")) == before
    sh(f"umount {mount_point} && mount /dev/mapper/my--vg-wide {mount_point}")
    assert Path("my--vg-wide/file").read_text() == "kept"

    # A logical volume that holds a volume of its own stands for that one.
    lab.mapped("inner", f"0 8 crypt aes-xts-plain64 {KEY} 0 /dev/mapper/my--vg-small 0")
    assert names("my-vg/small") == names("inner") == ["inner"]


def test_btrfs_stands_for_all_of_its_devices(lab, tmp_path):
    for name in ("one", "two"):
        lab.mapped(name, f"0 65536 crypt aes-xts-plain64 {KEY} 0 {lab.loop(name, 32)} 0")
    sh("modprobe btrfs && mkfs.btrfs -q -M -d single -m single /dev/mapper/one /dev/mapper/two")
    sh("mkdir 'my pool' && mount -o device=/dev/mapper/two /dev/mapper/one 'my pool'")
    lab.callback(sh, "umount 'my pool'")
    assert sorted(names(f"{tmp_path}/my pool")) == ["one", "two"]


def test_btrfs_on_a_device_whose_name_is_escaped(lab, tmp_path):
    table = f"0 65536 crypt aes-xts-plain64 {KEY} 0 {lab.loop('disk', 32)} 0"
    lab.mapped("'my disk'", table)
    sh("modprobe btrfs && mkfs.btrfs -q -M -d single -m single /dev/mapper/my*disk")
    sh("mkdir pool && mount /dev/mapper/my*disk pool")
    lab.callback(sh, "umount pool")
    assert names(f"{tmp_path}/pool") == ["my\\x20disk"]


def test_a_dry_run_predicts_and_changes_nothing(lab, command):
    lab.luks("data", driver=stock())
    lab.plain("pinned", f"capi:{stock()}-plain64")
    before = table("data"), digest("data.img"), priorities()
    result = command("switch data --dry-run -d key")
    assert result.code == 0 and "data: would move from" in result.out and ours() in result.out
    result = command("switch --all --dry-run -d key --json")
    assert result.code == 1
    assert [volume["result"] for volume in result.json["volumes"]] == ["would_move", "refused"]
    Path("wrong").write_text("wrong")
    assert command("switch data --dry-run -d wrong").code == 2
    assert (table("data"), digest("data.img"), priorities()) == before
    assert (state("data"), users()) == ("L--w", 0)


def test_verify_all_carries_on_past_a_volume_that_it_cannot_check(lab, command):
    assert command("verify --all") == (0, "No AES-XTS volume is open.\n", "")
    lab.plain("a-pinned", f"capi:{stock()}-plain64")
    lab.plain("cbc", "aes-cbc-plain64", KEY[:64])
    lab.plain("data")
    result = command("verify --all --json")
    found = {volume["volume"]: volume["compared_bytes"] for volume in result.json["volumes"]}
    assert (result.code, found) == (2, {"a-pinned": 0, "data": 1 << 20})


def test_flags_change_with_the_driver_and_the_rest_stays(lab):
    lab.plain("data", options="3 allow_discards sector_size:4096 iv_large_sectors")
    data = fill("data", 1 << 16)
    move.move(volumes.read("data"), stock(), ["no_write_workqueue", "same_cpu_crypt"])
    expected = "5 allow_discards same_cpu_crypt no_write_workqueue sector_size:4096"
    assert table("data").endswith(f"{expected} iv_large_sectors\n")
    assert (read("data", 1 << 16), users()) == (data, 0)


@pytest.mark.parametrize("verb", ["status", "switch", "verify"])
def test_the_work_grows_in_line_with_the_number_of_volumes(lab, command, monkeypatch, verb):
    real, calls, counts, wanted = mapper._send, [], [], []
    monkeypatch.setattr(mapper, "_send", lambda *a, **k: (calls.append(0), real(*a, **k))[1])
    for number in range(3):
        wanted.append(f"v{number}")
        lab.plain(wanted[-1])
        command("switch --all --to stock")
        calls.clear()
        assert command(f"{verb} {' '.join(wanted)}").code != 2
        counts.append(len(calls))
    assert 0 < counts[2] - counts[1] <= counts[1] - counts[0]
