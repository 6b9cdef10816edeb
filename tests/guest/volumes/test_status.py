# SPDX-License-Identifier: GPL-2.0-only
import os
from pathlib import Path

import pytest

from support.command import exit_code
from support.guest import sh
from support.lab import KEY, ours, spawn, stock
from xts_aesni import volumes
from xts_aesni.kernel import default, drivers, mapper, netlink
from xts_aesni.volumes import probe, twin

pytestmark = pytest.mark.full

CRYPTO_ALG_TESTED = 0x400


def test_no_volumes_is_healthy(lab, command):
    result = command("status")
    assert (result.code, result.err) == (0, "")
    assert "No dm-crypt volume is open" in result.out


def test_other_ciphers_and_temporary_mappings_are_no_finding(lab, command):
    lab.plain("cbc", "aes-cbc-plain64", KEY[:64])
    lab.plain("busy", options="1 no_read_workqueue")
    sh("dmsetup suspend busy")
    lab.callback(sh, "dmsetup resume busy")
    with twin.mapped(volumes.find("busy").table, stock()):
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


@pytest.mark.kernels("6.1")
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

    # With no module there is no doubt.
    sh("rmmod xts_aesni")
    lab.callback(sh, "modprobe xts_aesni")
    result = command("status --json")
    assert (result.code, result.json["loaded"], result.json["new_volumes"]) == (1, False, stock())
    assert "modprobe xts_aesni" in result.err


def test_other_peoples_probes_survive_and_ours_does_not(lab, command):
    lab.plain("data")
    sh("mount -t tracefs none /sys/kernel/tracing")
    lab.callback(sh, "umount /sys/kernel/tracing")
    events = Path("/sys/kernel/tracing/kprobe_events")
    lab.callback(lambda: os.close(os.open(events, os.O_WRONLY | os.O_TRUNC)))
    descriptor = os.open(events, os.O_WRONLY)
    os.write(descriptor, f"p:theirs/sync ksys_sync\np:{probe.EVENT} ksys_sync\n".encode())
    os.close(descriptor)

    assert command("status").code == 0
    assert events.read_text() == "p:theirs/sync ksys_sync\n"


def test_new_volumes_pass_over_a_driver_that_allocates(lab, monkeypatch):
    assert netlink.flags(stock()) & CRYPTO_ALG_TESTED
    monkeypatch.setattr(default, "CPU_MODULES", (drivers.MODULE,))
    with drivers.on_top(stock()):
        assert default.driver() == stock()
        # No emulated driver allocates, so let a flag that all of them have stand in.
        monkeypatch.setattr(default, "CRYPTO_ALG_ALLOCATES_MEMORY", CRYPTO_ALG_TESTED)
        assert default.driver() == ours()


def test_each_verb_asks_for_root(lab, capfd):
    for line in ("status", "switch --all", "verify data"):
        assert exit_code(spawn(line, lambda: os.setuid(65534))) == 2
        assert capfd.readouterr().err == "xts-aesni: this needs root: run it with sudo\n"
