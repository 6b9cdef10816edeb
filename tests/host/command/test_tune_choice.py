# SPDX-License-Identifier: GPL-2.0-only
"""What `tune` advises, and says, for made-up machines whose truth is known."""

import random

import pytest

from xts_aesni.tune import choice, outcome, setups, trial
from xts_aesni.tune.setups import Setup

STOCK, OURS = Setup("stock"), Setup("xts_aesni_avx")
READ, WRITE = "no_read_workqueue", "no_write_workqueue"
SMALL, DEEP, LARGE = (load.label for load in trial.WORKLOADS)


def samples(gains, now=STOCK, noise=0.005, directions=("read", "write"), seed=1, cpu=None):
    """`gains` has a factor for a driver or a flag, or for one of those on one workload."""
    generator, found = random.Random(seed), {}

    def speed(cell, factors):
        value = 100 * generator.lognormvariate(0, noise)
        for word in (cell.setup.driver, *cell.setup.flags):
            value *= factors.get((word, cell.workload), factors.get(word, 1))
        return value

    for setup in setups.to_try(now, [STOCK.driver, OURS.driver]):
        for direction in directions:
            for workload in (SMALL, DEEP, LARGE):
                cell = trial.Cell(setup.acting_on(direction), direction, workload)
                runs = ((speed(cell, gains), speed(cell, cpu or {})) for _ in range(8))
                found[cell] = [trial.Sample(mb_s, 1, 1 / work) for mb_s, work in runs]
    return found


def advise(gains, now=STOCK, spinning=False, **more):
    return choice.Judge(samples(gains, now, **more), spinning).advise(now)


def test_it_recommends_each_change_that_pays_and_no_other():
    advice = advise({OURS.driver: 1.3, READ: 1.2, WRITE: 1.2, "same_cpu_crypt": 1.01})
    assert advice == ("change", Setup(OURS.driver, (READ, WRITE)), None)
    assert advise({OURS.driver: 1.3}) == ("change", OURS, None)


def test_it_takes_away_what_hurts():
    now = Setup(OURS.driver, (READ, "same_cpu_crypt"))
    advice = advise({OURS.driver: 0.8, READ: 1.2, "same_cpu_crypt": 0.5}, now)
    assert advice.setup == Setup("stock", (READ,))


def test_nothing_helps_on_a_quiet_machine():
    assert advise({OURS.driver: 1.01}) == ("nothing_helps", STOCK, None)


def test_noise_that_could_hide_a_gain_is_not_called_nothing():
    assert advise({}, noise=0.3).verdict == "could_not_tell"


def test_noise_alone_is_seldom_a_recommendation():
    assert sum(advise({}, noise=0.1, seed=seed).verdict == "change" for seed in range(60)) <= 3


def test_what_loses_somewhere_is_only_a_trade_and_its_loss_is_named(capsys):
    judge = choice.Judge(samples({READ: 2, (READ, LARGE): 0.8}), spinning=False)
    verdict, setup, trade = judge.advise(STOCK)
    assert (verdict, setup, trade) == ("nothing_helps", STOCK, Setup("stock", (READ,)))

    result = outcome.Outcome("my data", "flash", verdict=verdict, before=STOCK, after=setup)
    result.trade, result.trade_effects = trade, judge.effects(STOCK, trade)
    outcome.show(result, emulated=False)
    said = capsys.readouterr().out
    assert "Nothing helps without a cost." in said
    assert "loses on reads of 1 MiB, depth 4: speed -20%" in said
    assert f"tune 'my data' --apply --driver stock --flags {READ}\n" in said


def test_what_loses_more_than_it_gains_is_not_even_a_trade():
    assert advise({(READ, SMALL): 1.2, (READ, LARGE): 0.4}).trade is None


def test_a_cost_in_cpu_time_is_named():
    judge = choice.Judge(samples({READ: 1.5}, cpu={READ: 0.5}), spinning=False)
    effects = judge.effects(STOCK, judge.advise(STOCK).setup)
    assert {(e.measure, e.finding) for e in effects} == {("speed", "gain"), ("cpu", "loss")}


@pytest.mark.parametrize(("spinning", "flags"), [(False, (WRITE,)), (True, ())])
def test_a_spinning_disk_keeps_its_writes_sorted(spinning, flags):
    advice = advise({WRITE: 3}, spinning=spinning, cpu={WRITE: 3})
    assert (advice.setup.flags, advice.trade) == (flags, None)


def test_less_cpu_time_is_a_gain_where_the_disk_sets_the_pace():
    assert advise({}, spinning=True, cpu={OURS.driver: 1.5}).setup == OURS


def test_high_priority_is_only_ever_a_trade():
    advice = advise({"high_priority": 1.5})
    assert (advice.setup, advice.trade) == (STOCK, Setup("stock", ("high_priority",)))


def test_a_pair_of_flags_is_found_but_not_for_a_spinning_disk():
    gains = {"same_cpu_crypt": 1.2, setups.SUBMIT: 1.2}
    assert advise(gains).setup.flags == ("same_cpu_crypt", setups.SUBMIT)
    assert advise(gains, spinning=True, cpu=gains).setup.flags == ("same_cpu_crypt",)


@pytest.mark.parametrize(
    ("each", "wanted", "count"), [(5, None, 8), (12, None, 5), (40, None, 4), (40, 9, 9)]
)
def test_rounds_fit_a_minute_and_the_real_time_is_said(each, wanted, count, monkeypatch, capsys):
    done = []
    monkeypatch.setattr(trial.time, "monotonic", lambda: each * len(done))
    for _ in trial._rounds("v", wanted):
        done.append(capsys.readouterr().err)
    assert len(done) == count and f"about {each * count} s in all" in done[1]


def test_unmeasured_writes_keep_their_flags():
    gains = {READ: 1.2, "same_cpu_crypt": 1.5}
    assert advise(gains, directions=["read"]).setup == Setup("stock", (READ,))
