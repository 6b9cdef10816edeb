# SPDX-License-Identifier: GPL-2.0-only
"""A stalled, failing, missing or locked disk is named, costs bounded time, and delays no other."""

import fcntl
import os
import signal

import pytest

from support.command import Child, forked
from support.guest import sh, wait_until
from support.lab import QUICK, SMALL, Disk, in_flight, read, state, stock, users
from xts_aesni.kernel import journal
from xts_aesni.luks.header import Header
from xts_aesni.volumes import crosscheck, proof

VERBS = ("switch", "verify")


@pytest.fixture
def disk(lab):
    disk = Disk(lab)
    disk.volume("sick", stock())
    return disk


@pytest.fixture
def luks_disk(lab):
    disk = Disk(lab)
    sh(f"cryptsetup luksFormat -q {QUICK} {SMALL} -d key {disk.node}")
    os.symlink(disk.node, "sick.img")
    lab.open("sick", driver=stock())
    return disk


def test_a_stalled_disk_goes_last_and_the_command_ends(lab, disk):
    lab.plain("well", driver=stock())
    disk.stall(reads=True)
    switch = Child("switch", "--all", "--timeout", "2", "--json")
    assert "sick: slow to answer" in switch.stderr.readline()
    assert users() == 1
    result = switch.finish()
    assert (result.code, result.volume("sick")["result"]) == (2, "failed")
    assert "stalled" in result.err and state("sick") == "L--w"
    with (journal.STATE / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_verify_does_the_same(lab, disk):
    lab.plain("well")
    disk.stall(reads=True)
    result = forked("verify", "--all", "--timeout", "2")
    assert result.code == 2 and "sick: its disk is stalled" in result.err
    assert result.out.startswith("well:") and "agree" in result.out


@pytest.mark.parametrize("verb", VERBS)
def test_sigterm_ends_the_wait(disk, verb):
    disk.stall(reads=True)
    child = Child(verb, "sick", "--timeout", "3600")
    wait_until(lambda: in_flight("sick") == 2, child)
    child.send_signal(signal.SIGTERM)
    assert child.finish().code == 130


def test_when_only_writes_stall_the_swap_is_given_up(disk, command):
    before = read("sick")
    disk.hold_a_write_to("sick")
    result = command("switch sick --timeout 2")
    assert result.code == 2 and "stalled" in result.err
    assert "sick: waiting up to 2 s for its requests to finish" in result.err
    assert (state("sick"), read("sick"), users()) == ("L--w", before, 0)


def test_a_disk_that_stalls_during_verify(disk, command, monkeypatch):
    real = crosscheck.Crosscheck.check
    monkeypatch.setattr(crosscheck.Crosscheck, "check", lambda *a: (disk.stall(True), real(*a)))
    result = command("verify sick --timeout 2")
    assert (result.code, result.out, users()) == (2, "", 0)
    assert "slow to answer" in result.err and "stalled" in result.err


def test_a_disk_that_stalls_under_our_own_mapping(luks_disk, command, monkeypatch):
    def compare(segment, live, copy):
        luks_disk.stall(reads=True)
        copy.read(0, 4096)

    monkeypatch.setattr(proof, "_compare", compare)
    result = command("switch sick -d key --timeout 2")
    assert result.code == 2 and "stalled" in result.err


def test_a_detached_header_on_a_stalled_disk(lab, command):
    disk = Disk(lab)
    lab.format("sick", f"{SMALL} --header {disk.node}")
    lab.open("sick", f"--header {disk.node}", stock())
    disk.stall(reads=True)
    result = command(f"switch sick -d key --header {disk.node} --timeout 2")
    assert result.code == 2 and "disk: slow to answer" in result.err and "stalled" in result.err


def test_a_disk_that_stalls_only_at_its_key_slot(lab, luks_disk, command):
    loop = luks_disk.loop
    lab.callback(luks_disk.recover)
    lines = (f"0 64 linear {loop} 0", f"64 1984 delay {loop} 64 900000")
    luks_disk.become("\n".join([*lines, f"2048 2048 linear {loop} 2048"]))
    result = command("switch sick -d key --timeout 2")
    assert result.code == 2 and "stalled" in result.err


def test_a_disk_that_stalls_once_its_header_is_read(luks_disk, command, monkeypatch):
    def stall_first(*args, real=Header.try_passphrase):
        luks_disk.stall(reads=True)
        return real(*args)

    monkeypatch.setattr(Header, "try_passphrase", stall_first)
    result = command("switch sick -d key --timeout 2")
    assert result.code == 2 and "stalled" in result.err


@pytest.mark.usefixtures("own_files")
def test_a_stalled_write_of_the_header_is_left_to_finish(luks_disk, command):
    sh("cryptsetup refresh -d key --perf-no_read_workqueue sick")
    luks_disk.stall()
    result = command("tune sick --apply --flags no_read_workqueue --timeout 2")
    assert result.code == 2 and "gave up waiting for the header" in result.err
    luks_disk.heal()
    assert "no-read-workqueue" in sh("cryptsetup luksDump sick.img")  # which waits for its lock
    assert command("tune sick --undo").code == 0
    assert "no-read-workqueue" not in sh("cryptsetup luksDump sick.img")


def test_a_suspended_disk_is_named_at_once(lab, disk, command):
    lab.plain("well", driver=stock())
    sh("dmsetup suspend disk")
    lab.callback(sh, "dmsetup resume disk")
    result = command("switch --all --timeout 3600")
    assert (result.code, users()) == (1, 1)
    assert "disk beneath it is suspended or locked" in result.err
    command("verify sick --timeout 3600").refused("suspended or locked")


def test_a_failing_disk_is_named_and_nobody_is_told_to_write_to_it(luks_disk, command):
    data_fails = f"0 2048 linear {luks_disk.loop} 0\n2048 2048 error"
    header_fails = f"0 2048 error\n2048 2048 linear {luks_disk.loop} 2048"
    try:
        for lines in (data_fails, header_fails, "0 4096 error"):
            luks_disk.become(lines)
            for verb in VERBS:
                result = command(f"{verb} sick -d key")
                assert result.code == 2 and "I/O error" in result.err
                if lines == header_fails:  # the data can be saved, with a header elsewhere
                    assert "do not close" in result.err and "luksHeaderRestore" not in result.err
                    assert result.err.count("key restore") == result.err.count("--header NEW-FILE")
                else:
                    assert "write" not in result.err and "--header" not in result.err
    finally:
        luks_disk.heal()


def test_verify_gives_up_on_a_disk_that_is_slow_to_fail(lab, disk, command):
    lab.mapped("errors", "0 4096 error")
    lab.callback(disk.heal)
    disk.become(f"0 8 linear {disk.loop} 0\n8 4088 delay /dev/mapper/errors 0 300")
    command("verify sick --timeout 2").refused("I/O errors")


def test_a_missing_disk(lab, command):
    lab.plain("sick", driver=stock())
    os.truncate("sick.img", 0)
    sh("losetup -c $(losetup -n -O NAME -j sick.img)")
    for verb in VERBS:
        result = command(f"{verb} sick")
        assert result.code == 2 and "is missing" in result.err
    assert state("sick") == "L--w"
