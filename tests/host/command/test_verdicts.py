# SPDX-License-Identifier: GPL-2.0-only
"""From samples to faster, slower or too noisy to tell."""

import random

import pytest

from xts_aesni.measure import conclusion, disk_comparison, machine, null_disk, stats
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
        ([150, 310, 440], stats.FASTER),
        ([50, 105, 145], stats.SLOWER),
        ([300, 190, 700], stats.UNCLEAR),
        ([100, 200, 300], stats.UNCLEAR),
        ([900], stats.UNCLEAR),
    ],
)
def test_three_verdicts(new, verdict):
    assert stats.ratio([100, 200, 300][: len(new)], new).verdict == verdict


def test_equal_drivers_seldom_get_a_verdict():
    chance = random.Random(1)
    noise = ([chance.lognormvariate(0, 0.2) for _ in range(6)] for _ in range(800))
    alarms = sum(stats.ratio(old, next(noise)).verdict != stats.UNCLEAR for old in noise)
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
    rows = list(disk_comparison.summarise(runs))
    return conclusion.draw("disk", deciding, rows, busy, emulated)


@pytest.mark.parametrize(
    "gain, noise, ending",
    [
        (lambda cell: 1.2 if cell.data == "folios" else 2, 0.001, "ours is 20% faster than stock."),
        (lambda cell: 0.8, 0.001, "ours is 20% slower than stock."),
        (lambda cell: 1.02, 0.5, "it is too noisy to tell whether ours is faster than stock."),
        (
            lambda cell: 2 if cell.key_bits == 512 else 0.9,
            0.001,
            "ours is 100% faster than stock, but it is slower in 8 of the 24 cases.",
        ),
    ],
)
def test_the_sentence(gain, noise, ending):
    found = conclude(gain, noise)
    subject = "Through dm-crypt, per CPU, with AES-256 on cold data in large folios"
    assert found["sentence"] == f"{subject}, {ending}"
    assert found["verdict"] in ending


def test_a_busy_machine_is_named():
    assert "the machine was busy" in conclude(lambda cell: 2, busy=True)["sentence"]


def test_an_emulator_gets_no_verdict():
    found = conclude(lambda cell: 2, emulated=True)
    assert (found["verdict"], found["sentence"]) == ("too noisy to tell", machine.EMULATED)


def saved(reads=(0, 0), writes=(0, 0), sector=4096, ours=None):
    """Requests and their KiB, over 1000 s, where stock takes a second for each GB."""
    ours = ours or {"lone": 1000, "folios": 1250, "cold": 2000}
    rows = [
        {**cell._asdict(), "stock_mb_s": 1000, "ours_mb_s": ours.get(cell.data, 1)}
        for cell in disk_comparison.CELLS
    ]
    for row in rows:
        if (row["sector_bytes"], row["direction"]) == (512, "write"):
            row["stock_mb_s"] = 500
    stat = "".join(f"  {count} 7 {count * kib * 2} 7" for count, kib in (reads, writes)) + " 0 9 9"
    return conclusion.estimate([conclusion.saved_on("data", sector, stat, 1000, rows)])


MILLION = 10**6


@pytest.mark.parametrize(
    "traffic, cores, at_best",
    [
        ({"reads": (MILLION, 4)}, 0, 0),
        ({"reads": (MILLION, 1004)}, 1.024 * 0.2, 1.024 * 0.5),
        ({"reads": (MILLION, 1004), "writes": (MILLION, 4)}, 1.024 * 0.2, 1.024 * 0.5),
        ({"reads": (MILLION, 1004), "sector": 512}, 1.024 * 0.2, 1.024 * 0.5),
        ({"writes": (MILLION, 1), "sector": 512}, 0.001024, 0.001024),
        ({}, 0, 0),
    ],
)
def test_cores_saved_follow_the_traffic(traffic, cores, at_best):
    found = saved(**traffic)
    assert (found["cores"], found["cores_at_best"]) == pytest.approx((cores, at_best))


@pytest.mark.parametrize(
    "traffic, ending",
    [
        (
            {"reads": (MILLION, 1004)},
            "1028.1 MB/s since boot, ours saves about 0.205 cores, and at best saves 0.512.",
        ),
        (
            {"reads": (10_000, 128)},
            "1.3 MB/s since boot, ours saves next to nothing: under 1% of one core.",
        ),
        (
            {"reads": (100 * MILLION, 4), "ours": {"lone": 800}},
            "409.6 MB/s since boot, ours costs about 0.102 cores.",
        ),
    ],
)
def test_the_estimates_sentence(traffic, ending):
    assert saved(**traffic)["sentence"] == f"Estimate: at the open volumes' {ending}"


@pytest.mark.parametrize("user, idle, busy", [(2, 98, False), (50, 50, True)])
def test_other_load_is_seen(user, idle, busy, tmp_path, monkeypatch):
    stat = tmp_path / "stat"
    stat.write_text("cpu 0 0 0 0 0 0 0 0 0 0\ncpu0 9\n")
    monkeypatch.setattr(machine, "STAT", stat)
    later = f"cpu {user} 0 0 {idle} 0 0 0 0 0 0\ncpu0 9\n"
    monkeypatch.setattr(machine.time, "sleep", lambda _: stat.write_text(later))
    assert machine.is_busy() is busy
