# SPDX-License-Identifier: GPL-2.0-only
"""A kill or a failure at any point leaves the volume working, and nothing for long."""

import itertools
import os
import signal
from pathlib import Path

import pytest

from support.command import exit_code
from support.guest import devices, priorities, sh, wait_until
from support.lab import Disk, die, fill, is_suspending, read, spawn, state, stock, table, users
from xts_aesni import volumes
from xts_aesni.kernel import journal, kprobe, mapper, netlink
from xts_aesni.volumes import crosscheck, probe


def after_step(number, action):
    """Acts once the command has made that many changes to the kernel's state."""
    steps = itertools.count(1)

    def wrap(module, name, changes):
        real = getattr(module, name)

        def counted(*args, **options):
            result = real(*args, **options)
            if changes(*args) and next(steps) == number:
                action()
            return result

        setattr(module, name, counted)

    wrap(mapper, "_send", lambda command, *_: command != mapper.Command.STATUS)
    wrap(netlink, "update", lambda _, priority=None: priority is not None)


def unguarded():
    """As when a whole control group is killed."""
    journal._guard = lambda: None


def cleared_up():
    return not any(path.read_text() for path in journal.STATE.glob("*lock"))


def blind():
    """Spares the kprobe, which changes nothing in a volume and is most of the cost."""
    probe.survey = lambda wanted: [probe.Use(volume, why_unknown="-") for volume in wanted]


def test_sigkill_after_every_step_of_a_switch(lab, command):
    lab.luks("data", flags="--allow-discards")
    data, volume, before = fill("data"), volumes.read("data"), priorities()
    rotational = Path("/sys/block", volume.block.name, "queue/rotational")
    rotational.write_text(owners := "1" if rotational.read_text() == "0\n" else "0")
    seen = set()

    def look_and_die():
        Path("left").write_text(f"{priorities() != before} {state('data')} {len(mapper.names())}")
        die()

    for step in itertools.count(1):
        prepare = lambda n=step: (blind(), after_step(n, look_and_die))  # noqa: E731
        assert exit_code(spawn("switch data --to stock -d key", prepare)) == -signal.SIGKILL
        seen |= {*Path("left").read_text().split()}
        assert volumes.read("data") == volume  # so not suspended
        assert read("data") == data
        wait_until(lambda: cleared_up() and mapper.names() == ["data"])
        assert (priorities(), state("data")) == (before, "L--w")
        assert rotational.read_text().strip() == owners
        if not users():
            break

    assert step > 10 and {"True", "LI-w", "2"} <= seen
    assert (read("data"), users()) == (data, 0)


# tier: test 6.1
def test_a_killed_command_leaves_no_table_priority_or_kprobe(lab):
    def die_listening():
        kprobe.take = lambda *_: die()

    lab.plain("data")
    before = priorities()
    assert exit_code(spawn("switch data --to stock", lambda: after_step(2, die))) == -signal.SIGKILL
    wait_until(cleared_up)
    assert (priorities(), state("data")) == (before, "L--w")
    assert exit_code(spawn("status", die_listening)) == -signal.SIGKILL
    wait_until(cleared_up)
    assert "xts_aesni" not in Path("/sys/kernel/tracing/kprobe_events").read_text()


def test_if_the_guard_is_killed_too_the_next_command_clears_up(lab, command):
    lab.plain("data")
    before, prepare = priorities(), lambda: (unguarded(), after_step(2, die))
    assert exit_code(spawn("switch data --to stock", prepare)) == -signal.SIGKILL
    assert priorities() != before and state("data") == "LI-w"

    result = command("status")
    assert result.code == 0 and "was killed" in result.err
    assert (priorities(), state("data")) == (before, "L--w")


def test_sigterm_leaves_no_table_waiting(lab):
    lab.plain("data")
    stop = lambda: os.kill(os.getpid(), signal.SIGTERM)  # noqa: E731
    for step, left in ((1, 1), (2, 1), (3, 1), (4, 0)):  # raise, load, restore, swap
        assert exit_code(spawn("switch data --to stock", lambda n=step: after_step(n, stop))) == 130
        assert (state("data"), users()) == ("L--w", left)


@pytest.mark.parametrize(("number", "code"), [(signal.SIGKILL, -9), (signal.SIGTERM, 130)])
def test_a_signal_while_the_kernel_is_suspending_the_volume(lab, number, code):
    disk = Disk(lab)
    disk.volume("data")
    data = fill("data")
    disk.hold_a_write_to("data")
    pid = spawn("switch data --to stock --timeout 600", blind)
    wait_until(lambda: is_suspending(pid))
    os.kill(pid, number)
    assert exit_code(pid) == code
    wait_until(cleared_up)
    assert state("data") == "L--w"
    assert (read("data"), users()) == (data, 1)


def test_a_stale_journal_keeps_off_a_volume_that_has_taken_the_number(lab, command):
    lab.plain("data")
    queue, line = Path("/sys/block", volumes.read("data").block.name, "queue"), table("data")
    (queue / "read_ahead_kb").write_text("12")
    prepare = lambda: (blind(), unguarded(), after_step(2, die))  # noqa: E731
    assert exit_code(spawn("switch data --to stock", prepare)) == -signal.SIGKILL
    sh("dmsetup remove data && dmsetup create data", line)
    assert "was killed" in command("status").err
    assert (queue / "read_ahead_kb").read_text() != "12\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_refused_swap_is_resumed_even_if_a_signal_follows(lab, number):
    def prepare(real=mapper.resume):
        def refused(*args, **options):
            mapper.resume = real
            disk.become(f"0 1024 linear {disk.loop} 0")
            try:
                real(*args, **options)
            finally:
                Path("left").write_text(state("data"))
                os.kill(os.getpid(), number)

        blind()
        mapper.resume = refused

    disk = Disk(lab)
    disk.volume("data", stock())
    assert exit_code(spawn("switch data", prepare)) in (130, -signal.SIGKILL)
    wait_until(cleared_up)
    assert (Path("left").read_text(), state("data")) == ("L-sw", "L--w")


def test_a_swap_that_the_kernel_refuses_half_way_is_resumed(lab, command, monkeypatch):
    disk = Disk(lab)
    disk.volume("data", stock())
    data, real = fill("data"), mapper.resume

    def shrink_first(*args, **options):
        disk.become(f"0 1024 linear {disk.loop} 0")
        real(*args, **options)

    monkeypatch.setattr(mapper, "resume", shrink_first)
    result = command("switch data")
    assert result.code == 2 and "524,288 bytes are missing from its disk" in result.err
    assert (state("data"), read("data"), users()) == ("L--w", data, 0)


def test_a_killed_verify_leaves_no_device(lab):
    lab.plain("data", driver=stock())
    before = devices()

    def prepare():
        crosscheck.Crosscheck.check = lambda *_: die()

    assert exit_code(spawn("verify data", prepare)) == -signal.SIGKILL
    wait_until(lambda: devices() == before and users() == 0)
