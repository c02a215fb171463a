"""Tuning for several responses, and for a target value."""

import random

import numpy as np
import pytest
from conftest import write_study

import doetune as dt

SPACE = dt.Space(
    {
        "effort": dt.Real(0, 1, default=0.1),
        "aim": dt.Real(0, 1, default=0.9),
        "cache": dt.Choice(["off", "on"], default="off"),
        "idle": dt.Real(0, 1, default=0.5),
    }
)
SIZES = list(range(5, 16))


def truth(config, size=10):
    gap = 5 * (1 - config["effort"]) ** 2 + 8 * (config["aim"] - 0.4) ** 2 + 1
    work = size * (1 + 5 * config["effort"]) * (1.3 if config["cache"] == "off" else 1)
    return {"gap": gap, "work": work}


def target(config, size, seed):
    noise = random.Random(f"{seed}{config}")
    return {name: own * noise.uniform(0.9, 1.1) for name, own in truth(config, size).items()}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    goals = {"gap": dt.Minimize(limit=7), "work": dt.Minimize(limit=60)}
    store = tmp_path_factory.mktemp("study")
    dt.tune(target, SPACE, SIZES, budget=250, goals=goals, store=store)
    return dt.load(store)


def test_answer_has_the_highest_desirability(result):
    efforts = np.linspace(0, 1, 1001)
    means = truth({"effort": efforts, "aim": 0.4, "cache": "on"})
    products = (7 - means["gap"]) * (60 - means["work"])
    found = truth(result.best)
    assert (7 - found["gap"]) * (60 - found["work"]) > 0.96 * products.max()
    assert result.responses["predicted"].to_dict() == pytest.approx(found, rel=0.06)


def test_gain_is_in_desirability_and_each_change_has_an_interval(result):
    before, after = truth(SPACE.default), truth(result.best)

    def desirability(means):
        ramps = [max(goal.ramp(means[name]), 0) for name, goal in result.goals.items()]
        return np.prod(ramps) ** 0.5

    assert result.gain.significant
    assert result.gain.low < desirability(after) - desirability(before) < result.gain.high
    for name, row in result.responses.iterrows():
        assert row.low < after[name] - before[name] < row.high


def test_parameter_matters_if_it_moves_any_response(result):
    assert result.effects["significant"].to_dict() == dict.fromkeys(SPACE, True) | {"idle": False}


def test_tradeoff_is_shown(result, tmp_path):
    front = result.tradeoff()
    assert front.gap.is_monotonic_increasing
    assert front.work.is_monotonic_decreasing
    assert np.ptp(front.effort) > 0.5
    assert "Trade-off" in result.report(tmp_path).read_text()


def test_ideal_near_the_limit_makes_a_constraint():
    goals = {"gap": dt.Minimize(), "work": dt.Minimize(ideal=44, limit=45)}
    found = truth(dt.tune(target, SPACE, SIZES, budget=250, goals=goals).best)
    assert 40 < found["work"] < 45.5


def test_limit_that_cannot_be_met_is_named():
    goals = {"gap": dt.Minimize(), "work": dt.Minimize(limit=5)}
    result = dt.tune(target, SPACE, SIZES, budget=80, goals=goals)
    assert "MISS the limit on work" in result.summary()
    assert not result.gain.significant
    assert truth(result.best)["work"] < 13


def test_failures_do_not_pass_for_hitting_a_target_value():
    def capped(config, size, seed):
        return config["effort"] if config["effort"] < 0.5 else None

    result = dt.tune(capped, SPACE, [1], budget=80, goals={"level": dt.Target(1)})
    assert 0.45 < result.best["effort"] < 0.5
    assert result.gain.estimate == pytest.approx(result.best["effort"] - 0.1)
    assert "distance of level from 1" in result.summary()


def test_both_limits_of_a_target_value_are_equally_far():
    goal = dt.Target(3, ideal=(2, 4), limit=(1, 8))
    assert [goal.miss(value) for value in (1, 1.5, 2.5, 6, 8)] == [4, 2, 0, 2, 4]


@pytest.mark.parametrize("budget", [1, 3, 12])
def test_small_budgets_and_a_constant_response(budget, tmp_path):
    goals = {"cpu_seconds": dt.Minimize(), "score": dt.Maximize()}
    result = dt.tune(lambda *_: 4, SPACE, SIZES, budget=budget, goals=goals)
    assert result.responses.loc["score", "predicted"] == 4
    assert result.report(tmp_path).exists()


def test_study_file_with_two_goals_needs_both_responses(cli, tmp_path):
    rest = "[responses.a]\npattern = 'a=(\\S+)'\ngoal = 'minimize'\n"
    rest += "[responses.b]\npattern = 'b=(\\S+)'\ngoal = 'maximize'\nlimit = 0\n"
    write_study(tmp_path, "echo a=1", rest=rest)
    assert "no 'b'" in cli("check", code=2).err
    assert "no finite number for 'b'" in cli("tune", "--budget", 30, code=2).err


@pytest.mark.parametrize(
    "options", [{"strategy": "rcs"}, {"aggregate": "median"}, {"best_known": {"1": 1}}]
)
def test_what_several_goals_do_not_go_with_is_refused(options):
    goals = {"gap": dt.Minimize(), "work": dt.Minimize()}
    with pytest.raises(dt.SpecError, match=r"one goal|one response"):
        dt.tune(target, SPACE, [1], budget=10, goals=goals, **options)
