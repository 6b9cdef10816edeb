# SPDX-License-Identifier: GPL-2.0-only
import ctypes
import os
from pathlib import Path

import pytest

from support.command import forked
from support.guest import sh
from support.lab import KEY, ours, read, stock, users
from xts_aesni import volumes
from xts_aesni.kernel import drivers, kprobe, mapper, mappings, netlink
from xts_aesni.volumes import probe

CRYPTO_ALG_TESTED = 0x400
LOOKAHEAD = Path("/sys/module/xts_aesni/parameters/lookahead")


# tier: test 6.1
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


def test_no_volumes_is_healthy(lab, command):
    result = command("status")
    assert (result.code, result.err) == (0, "")
    assert "No dm-crypt volume is open" in result.out


def test_other_ciphers_and_temporary_mappings_are_no_finding(lab, command):
    lab.plain("cbc", "aes-cbc-plain64", KEY[:64])
    lab.plain("busy", options="1 no_read_workqueue")
    sh("dmsetup suspend busy")
    lab.callback(sh, "dmsetup resume busy")
    with mappings.temporary(volumes.read("busy").table, stock()):
        result = command("status")
    assert (result.code, result.err) == (0, "")
    rows = [" ".join(line.split()) for line in result.out.splitlines()[-2:]]
    assert rows == [
        f"busy {ours()} aes-xts-plain64 512 512 no_read_workqueue suspended",
        "cbc cbc-aes-aesni aes-cbc-plain64 256 512 -",
    ]


def test_a_long_table_with_one_segment_on_stock(lab, command):
    device = lab.loop("long")
    ciphers = [f"capi:{stock()}-plain64", *["aes-xts-plain64"] * 5]
    lines = [f"{8 * i} 8 crypt {c} {KEY} 0 {device} {8 * i}" for i, c in enumerate(ciphers)]
    lines += [f"{8 * i} 8 linear {device} 0" for i in range(len(lines), 400)]
    lab.mapped("long", "\n".join(lines))
    assert len(mapper.query("long").table) == 400
    result = command("status --json")
    assert (result.code, result.volume("long")["driver"]) == (1, f"{stock()} + {ours()}")


def test_without_type_information_the_driver_is_unknown(lab, command):
    lab.plain("data")
    probe._definition.cache_clear()
    sh(f"mount -t tmpfs none {probe.BTF}")
    lab.callback(sh, f"umount {probe.BTF}")

    result = command("status --json")
    assert (result.code, result.volume("data")["driver"]) == (3, "unknown")
    assert result.volume("data")["ours"] is None
    assert "CONFIG_DEBUG_INFO_BTF" in result.err

    result = command("verify data --json")
    assert (result.code, result.json["drivers_confirmed"]) == (3, False)

    result = command("switch data --to stock --json")
    assert (result.code, result.volume("data")["result"]) == (3, "unconfirmed")

    sh("blockdev --setro /dev/mapper/data")
    result = command("switch data")
    assert result.code == 1 and "blockdev --setro" in result.err

    # With no module there is no doubt.
    sh("rmmod xts_aesni")
    lab.callback(sh, "modprobe xts_aesni")
    result = command("status --json")
    assert (result.code, result.json["loaded"], result.json["new_volumes"]) == (1, False, stock())
    assert "switch --all" in result.err


def test_other_peoples_probes_survive_and_ours_does_not(lab, command):
    lab.plain("data")
    sh("mount -t tracefs none /sys/kernel/tracing")
    lab.callback(sh, "umount /sys/kernel/tracing")
    events = Path("/sys/kernel/tracing/kprobe_events")
    lab.callback(lambda: os.close(os.open(events, os.O_WRONLY | os.O_TRUNC)))
    descriptor = os.open(events, os.O_WRONLY)
    os.write(descriptor, f"p:theirs/sync ksys_sync\np:{kprobe.EVENT} ksys_sync\n".encode())
    os.close(descriptor)

    assert command("status").code == 0
    assert events.read_text() == "p:theirs/sync ksys_sync\n"


def test_new_volumes_pass_over_a_driver_that_allocates(lab, monkeypatch):
    assert netlink.flags(stock()) & CRYPTO_ALG_TESTED
    engine = stock()
    monkeypatch.setattr(drivers.Driver, "stock", False)
    with drivers.on_top(engine):
        assert drivers.for_new_volumes().name == engine
        # No emulated driver allocates, so let a flag that all of them have stand in.
        monkeypatch.setattr(drivers, "CRYPTO_ALG_ALLOCATES_MEMORY", CRYPTO_ALG_TESTED)
        assert drivers.for_new_volumes().name == ours()


def nobody():
    os.setuid(65534)


def root_with_no_capabilities():
    version_3 = (ctypes.c_uint32 * 2)(0x20080522, 0)
    assert ctypes.CDLL(None).capset(version_3, bytes(24)) == 0


@pytest.mark.parametrize("user", [nobody, root_with_no_capabilities])
def test_without_root_status_shows_what_it_can_and_the_others_ask_for_it(lab, command, user):
    lab.luks("one", flags="--readonly")
    lab.luks("two")
    whole = command("status one --json")
    result = forked("status", "/dev/mapper/one", "--json", prepare=user)
    assert (result.code, result.err.count("\n"), result.json["complete"]) == (3, 1, False)
    assert result.json["paths"] == whole.json["paths"]
    (volume,) = result.json["volumes"]
    assert volume.keys() == whole.volume("one").keys()
    assert (volume["format"], volume["read_only"], volume["ours"]) == ("LUKS2", True, None)
    assert volume["device"] == whole.volume("one")["device"]

    result = forked("status", prepare=user)
    assert result.code == 3 and "sudo" in result.err
    assert [line.split()[0] for line in result.out.splitlines()[-2:]] == ["one", "two"]
    result = forked("status", "--prometheus", prepare=user)
    assert result.code == 3 and "xts_aesni_loaded 1" in result.out
    assert "xts_aesni_volumes{" not in result.out
    for line in ("switch --all", "verify one"):
        forked(*line.split(), prepare=user).refused("root")


def test_named_volumes_and_metrics(lab, command):
    lab.plain("new")
    lab.plain("old", driver=stock())
    assert command("status new").code == 0
    result = command("status old")
    assert result.code == 1 and "`sudo xts-aesni switch old`" in result.err
    assert "new" not in result.out

    result = command("status --prometheus")
    assert (result.code, result.err) == (0, "")
    assert {
        'xts_aesni_volume_ours{volume="new"} 1',
        'xts_aesni_volume_ours{volume="old"} 0',
        'xts_aesni_volumes{on="other"} 1',
    } <= set(result.out.splitlines())


def test_lookahead_is_shown_at_work_off_and_blind(lab, command):
    def state():
        return command("status --json").json["lookahead"]["state"]

    sh("rmmod xts_aesni && modprobe xts_aesni")
    lab.callback(LOOKAHEAD.write_text, "Y")
    lab.plain("essiv", "aes-xts-essiv:sha256")
    lab.plain("data")
    lab.plain("old", driver=stock())
    for name in ("essiv", "old"):
        read(name, 1 << 18)
    assert state() == "idle"

    # Reads that it takes no notice of, as when a kernel has changed the shape of a request.
    LOOKAHEAD.write_text("N")
    read("data", 1 << 18)
    assert state() == "off"
    LOOKAHEAD.write_text("Y")
    result = command("status data")
    assert result.code == 0 and "NOT finding pages" in result.out and "costs speed" in result.err

    assert command("switch old").code == 0
    assert state() == "finding"
