# SPDX-License-Identifier: GPL-2.0-only
"""drivers.py, on a stand-in for /proc/crypto and netlink."""

import ctypes
import fcntl
import os
import threading

import pytest

from xts_aesni import system
from xts_aesni.errors import Error
from xts_aesni.kernel import drivers, journal, netlink

ENTRY = """name         : xts(aes)
driver       : {}
module       : {}
priority     : {}
refcnt       : 1
selftest     : {}
internal     : {}
type         : {}

"""
UNUSABLE = [
    ("untested", "other", 5000, "unknown", "no", "skcipher"),
    ("internal", "other", 5000, "passed", "yes", "skcipher"),
]
MODULES = {"xts_aesni_avx": "xts_aesni", "xts-aes-aesni": "aesni_intel", "qat_aes_xts": "qat"}


@pytest.fixture
def ranks(tmp_path, monkeypatch):
    ranks = {"xts-aes-aesni": 401, "xts_aesni_avx": 1000, "qat_aes_xts": 4001}

    def update(name, priority=None):
        if priority is not None:
            ranks[name] = ctypes.c_int(priority).value  # as the kernel stores it
        rows = [(n, MODULES.get(n, "kernel"), ranks[n], "passed", "no", "skcipher") for n in ranks]
        drivers.PROC_CRYPTO.write_text("".join(ENTRY.format(*row) for row in UNUSABLE + rows))

    monkeypatch.setattr(drivers, "PROC_CRYPTO", tmp_path / "crypto")
    monkeypatch.setattr(journal, "STATE", tmp_path / "state")
    monkeypatch.setattr(journal, "_guard", lambda: None)
    monkeypatch.setattr(netlink, "update", update)
    monkeypatch.setattr(netlink, "instantiate", lambda name: None)
    monkeypatch.setattr(system, "run", lambda *_, check: None)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    update("xts_aesni_avx", 1000)
    return ranks


def pending():
    return (journal.STATE / "lock").read_text()


@pytest.fixture
def killed(ranks):
    """What SIGKILL leaves."""
    with drivers.on_top("xts-aes-aesni"):
        text = pending()
    (journal.STATE / "lock").write_text(f"{text}, the end of a longer list]")
    netlink.update("xts-aes-aesni", 4002)


def test_order_and_roles(ranks):
    assert [d.name for d in drivers.registered()] == [
        "qat_aes_xts",
        "xts_aesni_avx",
        "xts-aes-aesni",
    ]
    assert (drivers.ours().name, drivers.stock().name) == ("xts_aesni_avx", "xts-aes-aesni")


def test_a_driver_under_self_test_is_waited_for(ranks, monkeypatch):
    larval = ENTRY.format("xts_aesni_avx", "kernel", 1000, "unknown", "no", "larval")
    drivers.PROC_CRYPTO.write_text(larval)
    monkeypatch.setattr(drivers.time, "sleep", lambda _: netlink.update("xts_aesni_avx", 1000))
    assert drivers.ours().name == "xts_aesni_avx"


def test_unknown_name_lists_the_known(ranks):
    with pytest.raises(Error, match="named avx: this kernel has qat_aes_xts, xts_aesni_avx"):
        drivers.named("avx")


@pytest.mark.parametrize("name", MODULES)
def test_on_top_and_back_after_an_exception(ranks, name):
    before = dict(ranks)
    with pytest.raises(ZeroDivisionError), drivers.on_top(name):
        assert max(ranks, key=ranks.get) == name
        raise ZeroDivisionError
    assert ranks == before and not pending()


def test_losing_anyway_is_an_error(ranks, monkeypatch):
    monkeypatch.setattr(netlink, "update", lambda *_: None)
    with pytest.raises(Error, match="did not come out on top"), drivers.on_top("xts-aes-aesni"):
        pass


def test_the_next_command_restores_it_after_a_kill(ranks, killed, capsys):
    journal.recover()
    assert ranks["xts-aes-aesni"] == 401 and not pending()
    assert "a command that was killed" in capsys.readouterr().err


def test_priority_set_since_the_kill_stays(ranks, killed):
    netlink.update("xts-aes-aesni", 77)
    journal.recover()
    assert ranks["xts-aes-aesni"] == 77 and not pending()


def test_a_living_command_is_left_alone(ranks, killed):
    with (journal.STATE / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        journal.recover()
    assert ranks["xts-aes-aesni"] == 4002 and pending()


@pytest.mark.parametrize(
    "name", ["xts-aes-lib", "xts-aes-vaes-avx10_512", "xts(ecb(aes-generic))", "xts(ecb-aes-aesni)"]
)
def test_stock_need_not_be_in_aesni_intel(ranks, name):
    del ranks["xts-aes-aesni"]
    netlink.update(name, 500)
    assert drivers.stock().name == name


@pytest.mark.parametrize("name", ["xts-aes-ccp", "cavium-xts-aes", "xts(ecb-aes-padlock)"])
def test_an_offload_engine_is_never_stock(ranks, name):
    del ranks["xts-aes-aesni"]
    netlink.update(name, 500)
    with pytest.raises(Error, match="no xts.aes. driver of its own"):
        drivers.stock()


@pytest.mark.parametrize("highest", [["xts_aesni_avx"], ["xts-aes-aesni", "xts_aesni_avx"]])
@pytest.mark.parametrize("name", MODULES)
def test_the_highest_priority_can_be_beaten_and_comes_back(ranks, name, highest):
    for driver in highest:
        netlink.update(driver, 2147483647)
    before = dict(ranks)
    with drivers.on_top(name):
        assert drivers.registered()[0].name == name
    assert ranks == before


def test_the_best_driver_is_chosen_after_another_command_has_finished(ranks):
    journal.STATE.mkdir()
    lock = (journal.STATE / "lock").open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert drivers.stock().name == "xts-aes-aesni"  # no wait, while it has changed nothing
    print("[]", file=lock, flush=True)
    netlink.update("xts-aes-lib", 5000)

    def finish():
        netlink.update("xts-aes-lib", 110)
        lock.close()

    threading.Timer(0.1, finish).start()
    assert drivers.stock().name == "xts-aes-aesni"


def test_gained_users(ranks):
    before = drivers.registered()
    assert drivers.gained_users(before) == []
    first, _, rest = drivers.PROC_CRYPTO.read_text().rpartition("refcnt       : 1")
    drivers.PROC_CRYPTO.write_text(f"{first}refcnt       : 2{rest}")
    assert drivers.gained_users(before) == ["qat_aes_xts"]
