# SPDX-License-Identifier: GPL-2.0-only
"""`switch` with nobody watching: it ends, loads what it needs, and keeps what the owner set."""

import fcntl
import os
import sys
from pathlib import Path

import pytest

from support.command import Child, forked
from support.guest import is_loaded, sh
from support.lab import PASSPHRASE, done, stock, users
from xts_aesni import volumes
from xts_aesni.kernel import journal
from xts_aesni.kernel import settings as kernel_settings
from xts_aesni.tune import note, trial


def test_a_volume_that_needs_a_person_goes_last_and_the_wait_is_named_and_ends(lab):
    def silent_input():
        os.dup2(os.open("pipe", os.O_RDWR), 0)
        sys.stdin = open(0)

    lab.luks("a", driver=stock())
    lab.luks("b", driver=stock())
    lab.plain("c", driver=stock())
    os.mkfifo("pipe")
    result = forked("switch", "--all", "--timeout", 1, prepare=silent_input)
    assert (result.code, users(), result.err.count("gave up")) == (2, 1, 1)
    result = forked("switch", "--all", "--timeout", 1, "-d", "-", prepare=silent_input)
    assert result.code == 2 and "gave up waiting for a key on standard input" in result.err

    sh("dmsetup table --showkeys c >table")
    with lab.on(stock()):
        sh("dmsetup load c table && dmsetup resume c")
    switch = Child("switch", "--all", "--timeout", 3600, prepare=silent_input)
    while "Passphrase for a" not in (line := switch.stderr.readline()):
        assert line
    assert users() == 1
    Path("pipe").write_text(f"{PASSPHRASE}\n")
    assert (switch.finish().code, users()) == (done(), 3)


def test_only_a_move_waits_for_another_command_and_not_for_ever(lab):
    lab.plain("data", driver=stock())
    with (journal.STATE / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        idle = forked("switch", "data", "--to", "stock", "-d", "gone", "--timeout", 2)
        result = forked("switch", "data", "--timeout", 2)
    assert (idle.code, idle.err) == (0, "")
    assert result.code == 2 and "gave up waiting for another xts-aesni command" in result.err


def test_every_setting_that_the_owner_made_outlasts_a_move(lab, command):
    lab.plain("data", options="1 allow_discards", driver=stock())
    block = volumes.read("data").block
    queue, number = Path("/sys/block", block.name, "queue"), block.attribute("dev")
    settings = {
        "max_sectors_kb": "64",
        "discard_max_bytes": "65536",
        "write_cache": "write through",
        "rotational": str(1 - int(block.attribute("queue/rotational"))),
        "add_random": "1",
        "read_ahead_kb": "12",
    }
    for_workqueue = {"cpumask": "1", "nice": "-5", "max_active": "7"}

    def workqueues():  # from Linux 6.10
        return [*Path("/sys/devices/virtual/workqueue").glob(f"kcryptd-{number}-*")]

    def writer():
        names = Path("/proc").glob("[0-9]*/comm")
        (pid,) = (int(p.parent.name) for p in names if p.read_text() == f"dmcrypt_write/{number}\n")
        return pid

    def places():
        return [(queue, settings), *((folder, for_workqueue) for folder in workqueues())]

    assert workqueues() or os.uname().release.startswith(("5.", "6.1."))
    assert not kernel_settings.confined(block)
    for folder, values in places():
        for name, value in values.items():
            (folder / name).write_text(value)
    assert kernel_settings.confined(block) == bool(workqueues())
    os.sched_setaffinity(former := writer(), {0})
    os.setpriority(os.PRIO_PROCESS, former, 3)

    result = command("switch data")
    assert result.code == done() and "cannot" not in result.err and writer() != former
    for folder, values in places():
        assert {name: (folder / name).read_text().strip() for name in values} == values
    assert (os.sched_getaffinity(writer()), os.getpriority(os.PRIO_PROCESS, writer())) == ({0}, 3)


@pytest.mark.parametrize("line", ["switch data", "tune data --apply --driver ours"])
def test_the_module_is_loaded_unless_blacklisted_or_in_a_dry_run(lab, command, line, monkeypatch):
    monkeypatch.setattr(note, "NOTES", Path("notes"))
    monkeypatch.setattr(trial, "run", lambda *_: {})
    lab.plain("data", driver=stock())
    sh("rmmod xts_aesni")
    lab.callback(sh, "modprobe xts_aesni")
    result = command(f"{line} --dry-run")
    assert result.code == 0 and "would" in result.out.lower() and not is_loaded("xts_aesni")

    rule = Path("/etc/modprobe.d/test.conf")
    rule.parent.mkdir(exist_ok=True)
    rule.write_text("blacklist xts_aesni\n")
    result = command(line)
    rule.unlink()
    result.refused("blacklisted")
    assert not is_loaded("xts_aesni")

    result = command(line)
    assert result.code in (0, done()) and users() == 1
