# SPDX-License-Identifier: GPL-2.0-only
"""From samples to faster, slower or too noisy to tell."""

import random

import pytest

from xts_aesni.measure import conclusion, disk_comparison, machine, null_disk, stats
from xts_aesni.measure.verdict import Verdict
from xts_aesni.verbs import compare


@pytest.mark.parametrize(
    "confidence, freedom, t",
    [(0.95, 1, 12.706), (0.95, 2, 4.303), (0.95, 3, 3.182), (0.95, 9, 2.262), (0.99, 30, 2.750)],
)
def test_student_t_matches_the_tables(confidence, freedom, t):
    assert stats.critical_t(confidence, freedom) == pytest.approx(t, abs=0.001)


@pytest.mark.parametrize(
    "new, verdict",
    [
        ([150, 310, 440], Verdict.FASTER),
        ([50, 105, 145], Verdict.SLOWER),
        ([300, 190, 700], Verdict.UNCLEAR),
        ([100, 200, 300], Verdict.UNCLEAR),
        ([900], Verdict.UNCLEAR),
    ],
)
def test_three_verdicts(new, verdict):
    assert stats.ratio([100, 200, 300][: len(new)], new).verdict is verdict


def test_equal_drivers_seldom_get_a_verdict():
    chance = random.Random(1)
    noise = ([chance.lognormvariate(0, 0.2) for _ in range(6)] for _ in range(800))
    alarms = sum(stats.ratio(old, next(noise)).verdict is not Verdict.UNCLEAR for old in noise)
    assert 8 <= alarms <= 32  # one in twenty of 400


def test_the_disks_reply():
    reply = "pool 268435456\n"
    reply += "bios 1 10 1000000 8000000 500000\nbios 0 20 1000000 4000000 2000000\n"
    reply += "bios 0 20 3000000 9000000 2000000\nbios 1 10 1000000 8000000 -100000\n"
    assert null_disk.parse(reply, 100_000) == [
        pytest.approx((2000, 200, 100, 2, 256)),
        pytest.approx((1000, 800, 20, 1, 256)),
    ]


def conclude(gain, noise=0.01, busy=False, emulated=False):
    chance = random.Random(0)

    def run(speed):
        return null_disk.NullRun(speed * chance.lognormvariate(0, noise), 1, 1, 1, 256)

    runs = {
        cell: [[run(1000), run(1000 * gain(cell))] for _ in range(12)]
        for cell in disk_comparison.CELLS
    }
    deciding = compare._deciding("disk", runs, {})
    return conclusion.draw("disk", deciding, disk_comparison.summarise(runs), busy, emulated)


@pytest.mark.parametrize(
    "gain, noise, ending",
    [
        (lambda cell: 1.5 if cell.data == "cold" else 1, 0.001, "ours is 50% faster than stock."),
        (lambda cell: 0.8, 0.001, "ours is 20% slower than stock."),
        (lambda cell: 1.02, 0.5, "it is too noisy to tell whether ours is faster than stock."),
        (
            lambda cell: 2 if cell.key_bits == 512 else 0.9,
            0.001,
            "ours is 100% faster than stock, but it is slower in 8 of the 16 cases.",
        ),
    ],
)
def test_the_sentence(gain, noise, ending):
    found = conclude(gain, noise)
    subject = "Through dm-crypt, per CPU, with AES-256 on cold data"
    assert found["sentence"] == f"{subject}, {ending}"
    assert found["verdict"] in ending


def test_a_busy_machine_is_named():
    assert "the machine was busy" in conclude(lambda cell: 2, busy=True)["sentence"]


def test_an_emulator_gets_no_verdict():
    found = conclude(lambda cell: 2, emulated=True)
    assert (found["verdict"], found["sentence"]) == ("too noisy to tell", machine.EMULATED)


@pytest.mark.parametrize("user, idle, busy", [(2, 98, False), (50, 50, True)])
def test_other_load_is_seen(user, idle, busy, tmp_path, monkeypatch):
    stat = tmp_path / "stat"
    stat.write_text("cpu 0 0 0 0 0 0 0 0 0 0\ncpu0 9\n")
    monkeypatch.setattr(machine, "STAT", stat)
    later = f"cpu {user} 0 0 {idle} 0 0 0 0 0 0\ncpu0 9\n"
    monkeypatch.setattr(machine.time, "sleep", lambda _: stat.write_text(later))
    assert machine.is_busy() is busy
