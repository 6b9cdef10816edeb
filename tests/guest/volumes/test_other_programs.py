# SPDX-License-Identifier: GPL-2.0-only
"""Never undo another program's change, and never resume what another program suspended."""

import os
from pathlib import Path

import pytest

from support.command import Child
from support.guest import sh, wait_until
from support.lab import Disk, done, fill, is_suspending, read, state, stock, table, users
from xts_aesni.kernel import mapper, settings, suspending
from xts_aesni.volumes import crosscheck, health


@pytest.fixture
def disk(lab):
    disk = Disk(lab)
    disk.volume("data")
    return disk


def start_waiting(lab, line):
    program = lab.start(line)
    wait_until(lambda: is_suspending(program.pid))
    return program


def grow():
    sh("dmsetup load data", table("data").replace("0 2048", "0 4096", 1))


def size():
    return int(sh("blockdev --getsz /dev/mapper/data"))


def before(monkeypatch, owner, name, action):
    """Lets another program act just before the command's first call of that function."""
    real = getattr(owner, name)

    def late(*args, **options):
        monkeypatch.setattr(owner, name, real)
        action()
        return real(*args, **options)

    monkeypatch.setattr(owner, name, late)


def test_a_resize_that_is_waiting_for_the_disk_is_named_and_stays(lab, disk, command):
    disk.hold_a_write_to("data")
    resize = start_waiting(lab, "cryptsetup resize data --size 4096")
    result = command("switch data --to stock --timeout 3600")
    assert result.code == 1 and f"cryptsetup (process {resize.pid})" in result.err
    disk.heal()
    assert (resize.wait(), size(), state("data")) == (0, 4096, "L--w")


@pytest.mark.parametrize(
    ("line", "words", "after"),
    [("resume", "changed it meanwhile", (4096, "L--w")), ("suspend", "suspended", (2048, "L-sw"))],
)
def test_a_program_out_of_sight_that_finishes_while_we_wait(lab, disk, line, words, after):
    disk.hold_a_write_to("data")
    if line == "resume":
        grow()
    other = start_waiting(lab, f"dmsetup {line} data")

    def in_a_container():
        suspending.find = lambda _: None

    switch = Child("switch", "data", "--to", "stock", "--timeout", "5", prepare=in_a_container)
    assert "slow to answer" in switch.stderr.readline()
    disk.heal()
    result = switch.finish()
    seen = state("data")
    sh("dmsetup resume data")
    assert result.code in (1, 2) and words in result.err
    assert (other.wait(), (size(), seen)) == (0, after)


def test_a_resize_that_is_still_freezing_the_file_system_stays(lab, disk, command):
    """Reads still pass, so only /proc shows it."""
    lab.mount("data")
    disk.stall()
    Path("data/dirty").write_text("dirty")
    grow()
    resize = start_waiting(lab, "dmsetup resume data")
    read("data")
    result = command("switch data --to stock --timeout 5")
    assert result.code == 1 and f"dmsetup (process {resize.pid})" in result.err

    lab.plain("other")
    assert command("switch other --to stock").code == done()
    disk.heal()
    assert (resize.wait(), size(), state("data")) == (0, 4096, "L--w")


def test_a_suspension_that_starts_after_our_last_look_stays(lab, disk, command, monkeypatch):
    def suspend():
        disk.hold_a_write_to("data")
        start_waiting(lab, "dmsetup suspend data")
        waiting = f"grep -q c138fd06 /proc/{os.getpid()}/syscall"
        healthy = f"0 4096 linear {disk.loop} 0"
        Path("heal").write_text(
            f"until {waiting}; do sleep 0.1; done\n"
            f"dmsetup load disk --table '{healthy}'; dmsetup resume disk"
        )
        lab.start("sh heal")

    before(monkeypatch, mapper, "resume", suspend)
    result = command("switch data --to stock --timeout 600")
    seen = state("data")
    sh("dmsetup resume data")
    assert (result.code, seen, users()) == (1, "L-sw", 1)


@pytest.mark.parametrize("ours_first", [False, True])
def test_a_table_loaded_before_or_after_ours_stays(disk, command, monkeypatch, ours_first):
    late = (settings.Workers, "hand_over") if ours_first else (settings, "of_queue")
    before(monkeypatch, *late, grow)
    result = command("switch data --to stock")
    assert result.code in (1, 2) and "another program" in result.err
    sh("dmsetup resume data")
    assert size() == 4096


def test_even_a_copy_of_the_live_table_is_not_ours_to_drop(disk, command):
    sh("dmsetup load data", table("data"))
    command("switch data")
    result = command("switch data --to stock")
    assert (result.code, state("data")) == (1, "LI-w")
    sh(result.err.split("`")[1].removeprefix("sudo "))
    assert (command("switch data --to stock").code, users()) == (done(), 0)


def test_setro_stays_and_can_still_be_undone(disk, command):
    sh("blockdev --setro /dev/mapper/data")
    assert (command("switch data --to stock").code, users(), state("data")) == (0, 0, "L--r")
    sh("blockdev --setrw /dev/mapper/data")
    assert fill("data") == read("data")

    sh("dmsetup load --readonly data && dmsetup resume data", table("data"))
    assert (command("switch data --to stock").code, users()) == (0, 0)
    sh("blockdev --setrw /dev/mapper/data")
    assert state("data") == "L--r"


@pytest.mark.parametrize(
    ("verb", "step"),
    [
        ("switch", (health, "require_fit")),
        ("switch", (mapper, "load")),
        ("switch", (mapper, "resume")),
        ("verify", (health, "require_fit")),
        ("verify", (crosscheck.Crosscheck, "check")),
    ],
    ids=lambda value: value if isinstance(value, str) else value[1],
)
def test_a_volume_that_is_closed_midway(lab, command, monkeypatch, verb, step):
    lab.plain("stays", driver=stock())
    device = lab.loop("goes")
    line = table("stays").replace(table("stays").split()[6], device)
    for names, codes in (("--all", (done(),)), ("goes", (2,))):
        with lab.on(stock()):
            sh("dmsetup create goes", line)
        before(monkeypatch, *step, lambda: sh("dmsetup remove goes"))
        result = command(f"{verb} {names}")
        assert result.code in codes and "goes: it was closed meanwhile" in result.err
    assert users() == (verb == "switch")


def test_verify_lets_go_of_the_key_when_the_volume_is_locked(lab, command, monkeypatch):
    lab.luks("data")
    before(monkeypatch, crosscheck.Crosscheck, "check", lambda: sh("cryptsetup luksSuspend data"))
    result = command("verify data -d key")
    held = users()
    sh(result.err.split("`")[1].removeprefix("sudo ") + " -d key")
    result.refused("locked")
    assert (held, state("data")) == (1, "L--w")
