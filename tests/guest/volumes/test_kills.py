# SPDX-License-Identifier: GPL-2.0-only
"""A kill or a failure at any point leaves the volume working, and nothing for long."""

import itertools
import os
import signal
from contextlib import suppress

import pytest

from support.command import exit_code
from support.guest import devices, priorities, wait_until
from support.lab import Disk, die, fill, is_suspending, read, spawn, state, stock, users
from xts_aesni import volumes
from xts_aesni.kernel import drivers, mapper, netlink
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


def blind():
    """Spares the kprobe, which changes nothing in a volume and is most of the cost."""
    probe.survey = lambda wanted: [probe.Use(volume, why_unknown="-") for volume in wanted]


def test_sigkill_after_every_step_of_a_switch(lab, command):
    lab.luks("data", flags="--allow-discards")
    data, volume, before = fill("data"), volumes.read("data"), priorities()
    left_raised = left_waiting = False

    for step in itertools.count(1):
        pid = spawn("switch data --to stock -d key", lambda n=step: (blind(), after_step(n, die)))
        if (code := exit_code(pid)) != -signal.SIGKILL:
            break
        assert volumes.read("data") == volume  # so not suspended
        assert read("data") == data
        left_raised |= priorities() != before
        left_waiting |= bool(mapper.query("data", inactive=True).table)
        # No temporary mapping keeps the key.
        wait_until(lambda: [n for n in mapper.names() if volumes.read(n)] == ["data"])
        # Start each run from the same state, so that no step is passed over.
        drivers.restore_after_kill()
        assert priorities() == before
        mapper.clear("data")
        for name in set(mapper.names()) - {"data"}:
            with suppress(OSError):  # the kernel was quicker
                mapper.remove_when_closed(name)

    assert code == 3 and step > 10
    assert left_raised and left_waiting
    assert (read("data"), users()) == (data, 0)


def test_the_next_command_clears_up_after_a_kill(lab, command):
    lab.plain("data")
    before = priorities()
    assert exit_code(spawn("verify data", lambda: after_step(2, die))) == -signal.SIGKILL
    assert exit_code(spawn("switch data --to stock", lambda: after_step(2, die))) == -signal.SIGKILL
    assert priorities() != before and mapper.query("data", inactive=True).table
    assert len(mapper.names()) == 2

    result = command("switch data")
    assert result.code == 0 and "restored the priority" in result.err
    assert priorities() == before and not mapper.query("data", inactive=True).table
    assert command("verify data").code == 0
    wait_until(lambda: mapper.names() == ["data"])


def test_sigterm_leaves_no_table_waiting(lab):
    lab.plain("data")
    stop = lambda: os.kill(os.getpid(), signal.SIGTERM)  # noqa: E731
    for step, left in ((1, 1), (2, 1), (3, 1), (4, 0)):  # raise, load, restore, swap
        assert exit_code(spawn("switch data --to stock", lambda n=step: after_step(n, stop))) == 130
        assert (state("data"), users()) == ("L--w", left)


# tier: test 7.3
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
    assert state("data") in ("L--w", "LI-w" if number == signal.SIGKILL else "")
    assert (read("data"), users()) == (data, 1)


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
