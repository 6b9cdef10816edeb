# SPDX-License-Identifier: GPL-2.0-only
"""A kill or a failure at any point leaves the volume working, and nothing for long."""

import errno
import itertools
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from support.command import exit_code
from support.guest import priorities, sh, wait_until
from support.lab import KEY, die, fill, leftovers, read, spawn, stock, users
from xts_aesni import volumes
from xts_aesni.kernel import drivers, mapper, netlink
from xts_aesni.volumes import crosscheck, probe

pytestmark = pytest.mark.full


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
    probe.survey = lambda wanted: [probe.Sighting(volume, why_unknown="-") for volume in wanted]


def test_sigkill_after_every_step_of_a_switch(lab, command):
    lab.luks("data", flags="--allow-discards")
    data, volume, before = fill("data"), volumes.find("data"), priorities()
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


def test_sigterm_lets_the_swap_finish(lab):
    lab.plain("data")
    stop = lambda: os.kill(os.getpid(), signal.SIGTERM)  # noqa: E731
    assert exit_code(spawn("switch data --to stock", lambda: after_step(1, stop))) == 130
    assert not mapper.query("data", inactive=True).table
    assert users() == 0


@pytest.mark.kernels("7.3")
def test_sigkill_while_the_kernel_is_suspending_the_volume(lab):
    lab.mapped("disk", f"0 2048 linear {lab.loop('disk')} 0")
    lab.mapped("data", f"0 2048 crypt aes-xts-plain64 {KEY} 0 /dev/mapper/disk 0")
    data, got = fill("data"), []
    inflight = Path(f"/sys/block/{Path(mapper.query('data').node).name}/inflight")

    # A read that the disk holds back makes the suspension wait.
    sh("dmsetup suspend disk")
    try:
        go, ready = os.pipe()
        pid = spawn("switch data --to stock", lambda: os.read(go, 1))
        reader = threading.Thread(target=lambda: got.append(read("data")))
        reader.start()
        wait_until(lambda: inflight.read_text().split()[0] != "0")
        os.write(ready, b"!")
        wait_until(lambda: "dm_suspend" in Path(f"/proc/{pid}/stack").read_text())
        os.kill(pid, signal.SIGKILL)
        assert exit_code(pid) == -signal.SIGKILL
        assert not mapper.query("data").suspended
    finally:
        sh("dmsetup resume disk")
    reader.join()
    assert got == [data] and read("data") == data


def test_a_swap_that_fails_half_way_is_resumed(lab, command, monkeypatch):
    lab.plain("data", driver=stock())
    data, real = fill("data"), mapper.resume

    def refuse(name):
        monkeypatch.setattr(mapper, "resume", real)
        sh(f"dmsetup suspend {name}")
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))

    monkeypatch.setattr(mapper, "resume", refuse)
    assert command("switch data").code == 2
    assert not mapper.query("data").suspended
    assert (read("data"), users()) == (data, 0)


def test_a_killed_verify_leaves_no_device(lab):
    lab.plain("data", driver=stock())
    before = leftovers()

    def prepare():
        crosscheck.Comparison.check = lambda *_: die()

    assert exit_code(spawn("verify data", prepare)) == -signal.SIGKILL
    wait_until(lambda: leftovers() == before and users() == 0)
