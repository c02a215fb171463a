"""What `dt.tune` promises about budgets, answers and claims."""

import math
import time

import numpy as np
import pytest

import doetune as dt

SPACE = dt.Space({name: dt.Real(0, 1, default=0.9) for name in ("x", "y", "idle")})
RULE = dt.Space({"rule": dt.Choice(["safe", "bold"]), "x": dt.Real(0, 1)})


def noise(config, seed):
    return np.random.default_rng([seed, *repr(config).encode()]).normal()


def bowl(config, instance, seed):
    distance = (config["x"] - 0.3) ** 2 + (config["y"] - 0.6) ** 2
    return (1 + instance) * (1 + distance + 0.03 * noise(config, seed))


def test_study_finds_the_optimum_the_effects_and_the_gain(cache):
    calls = []

    def target(config, instance, seed):
        calls.append((config, instance, seed))
        return bowl(config, instance, seed)

    result = dt.tune(target, SPACE, range(24), budget=300)
    assert (result.best["x"], result.best["y"]) == pytest.approx((0.3, 0.6), abs=0.08)
    assert result.effects["significant"].to_dict() == {"x": True, "y": True, "idle": False}
    assert (result.gain.significant, result.gain.scope) == (True, "new instances")
    assert result.gain.low < 0.45 * 12.5 < result.gain.high
    assert calls[0][0] == SPACE.default
    assert all(type(seed) is int and 1 <= seed < 2**31 for *_, seed in calls)

    runs = result.runs
    assert len(calls) == len(runs) == 300
    assert list(runs.phase.unique()) == ["screening", "exploration", "exploitation", "validation"]
    judging, choosing = runs[runs.phase == "validation"], runs[runs.phase != "validation"]
    assert (judging.groupby(["instance", "seed"]).size() == 2).all()
    assert (len(judging), judging.instance.nunique(), choosing.instance.nunique()) == (60, 6, 18)
    assert not set(judging.instance) & set(choosing.instance)
    means = judging.groupby(judging.x == 0.9).cost.mean()
    assert result.gain.estimate == pytest.approx(means[True] - means[False])
    assert not list(cache.iterdir())


@pytest.mark.parametrize("strategy", ["adaptive", "random"])
@pytest.mark.parametrize("budget", [1, 2, 3, 5, 9, 10, 17, 41])
def test_any_budget_is_spent_exactly(budget, strategy):
    result = dt.tune(bowl, SPACE, range(3), budget=budget, strategy=strategy)
    assert len(result.runs) == budget
    assert (result.runs.phase == "validation").sum() == budget // 10 * 2
    assert result.best.keys() == SPACE.keys()
    assert "Best settings" in result.summary()
    if budget < 10:
        assert not result.gain.significant
        assert not result.effects["significant"].any()


@pytest.mark.parametrize(("budget", "expected"), [(500, 60), (1000, 100)])
def test_validation_takes_thirty_pairs_or_a_tenth(budget, expected):
    runs = dt.tune(bowl, SPACE, [0], budget=budget, strategy="random").runs
    assert (runs.phase == "validation").sum() == expected


def test_without_a_default_nothing_is_held_out_or_claimed():
    result = dt.tune(bowl, dt.Space({name: dt.Real(0, 1) for name in "xy"}), range(20), budget=200)
    assert result.gain is None
    assert result.runs.instance.nunique() == 20
    assert "validation" not in set(result.runs.phase)


def test_results_on_test_instances_cannot_change_the_answer():
    def contrary(config, instance, seed):
        return bowl(config, instance, seed) * (-1 if instance >= 10 else 1)

    fair, unfair = (
        dt.tune(target, SPACE, range(5), test_instances=range(10, 20), budget=100)
        for target in (bowl, contrary)
    )
    assert fair.best == unfair.best
    assert fair.gain.significant
    assert unfair.gain.high < 0
    assert not unfair.gain.significant
    assert "keep the default" in unfair.summary()


def test_few_instances_limit_the_claim_and_dominance_is_named():
    summary = dt.tune(bowl, SPACE, [0, 1, 2, 3, 500], budget=100).summary()
    assert "on these instances only" in summary
    assert "A few instances dominate the mean" in summary


def test_constant_response_supports_no_claim():
    result = dt.tune(lambda *_: 7, SPACE, range(4), budget=60)
    assert (result.best, len(result.runs)) == (SPACE.default, 60)
    assert (result.gain.estimate, result.gain.significant) == (0, False)
    assert not result.effects["significant"].any()


def test_one_instance_and_no_seed_give_no_interval():
    space = dt.Space({"x": dt.Real(0, 1, default=0.9)})
    result = dt.tune(lambda config, *_: abs(config["x"] - 0.3), space, [None], budget=60)
    assert result.best["x"] == pytest.approx(0.3, abs=0.01)
    assert result.gain.estimate == pytest.approx(0.6, abs=0.01)
    assert (result.gain.low, result.gain.significant) == (-math.inf, False)


@pytest.mark.parametrize("strategy", ["adaptive", dt.Random(runs_per_setting=4)])
def test_deterministic_small_space_ends_with_the_exact_optimum(strategy):
    table = np.random.default_rng(3).lognormal(0, 2, (6, 4))
    space = dt.Space({"n": dt.Choice(range(6))})
    how = {"budget": 100, "deterministic": True, "strategy": strategy}
    result = dt.tune(
        lambda config, instance, _: table[config["n"], instance], space, range(4), **how
    )
    assert len(result.runs) == len(result.runs.groupby(["n", "instance"])) == 24
    assert result.best == {"n": table.mean(axis=1).argmin()}


@pytest.mark.parametrize("strategy", ["adaptive", "random"])
def test_noisy_small_space_spends_the_budget_on_fresh_seeds(strategy):
    def target(config, instance, seed):
        return abs(config["n"] - 2) + 0.5 * noise(config, seed)

    result = dt.tune(target, dt.Space({"n": dt.Int(1, 3)}), [0], budget=120, strategy=strategy)
    assert result.best == {"n": 2}
    assert len(result.runs.groupby(["n", "seed"])) == 120


def test_maximising_a_named_response():
    def target(config, instance, seed):
        return {"score": np.float32(-bowl(config, instance, seed)), "steps": 3, "log": "text"}

    result = dt.tune(target, SPACE, range(3), budget=120, goals={"score": dt.Maximize()})
    assert result.best["x"] == pytest.approx(0.3, abs=0.1)
    assert result.gain.significant
    assert result.gain.estimate == pytest.approx(result.gain.tuned - result.gain.default)
    assert (result.runs.steps == 3).all()


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("aggregate", "expected"), [("mean", "safe"), ("median", "bold")])
def test_rare_disasters_count_for_the_mean_and_not_for_the_median(aggregate, expected, seed):
    def target(config, instance, seed):
        disaster = config["rule"] == "bold" and seed % 10 == 0
        return (
            10
            + (config["rule"] == "safe")
            + config["x"]
            + 0.2 * noise(config, seed)
            + 100 * disaster
        )

    result = dt.tune(target, RULE, range(10), budget=250, aggregate=aggregate, seed=seed)
    assert result.best["rule"] == expected


@pytest.mark.parametrize(("aggregate", "expected"), [("mean", 0.77), ("relative", 0.3)])
def test_large_instances_count_for_what_they_weigh(aggregate, expected):
    def target(config, instance, seed):
        scale, wanted = (100, 0.8) if instance < 2 else (1, 0.2)
        return scale * (5 + (config["x"] - wanted) ** 2 + 0.03 * noise(config, seed))

    result = dt.tune(target, RULE, range(12), budget=250, aggregate=aggregate)
    assert result.best["x"] == pytest.approx(expected, abs=0.1)


def test_search_keeps_to_conditions_and_forbidden_rules():
    space = dt.Space(
        {
            "temp": dt.Real(1e-12, 1e-3, log=True),
            "tenure": dt.Int(5, 50),
            "rule": dt.Choice(["walk", "poly"]),
            "noise": dt.Real(0, 1, when='rule == "walk"'),
        },
        forbidden=["tenure > 40 and temp < 1e-6"],
    )

    def target(config, instance, seed):
        assert ("noise" in config) == (config["rule"] == "walk")
        assert not (config["tenure"] > 40 and config["temp"] < 1e-6)
        return abs(math.log10(config["temp"]) + 10) - config["tenure"] / 20 + config.get("noise", 1)

    result = dt.tune(target, space, range(2), budget=200)
    assert (result.runs.status == "ok").all()
    assert 5e-11 < result.best["temp"] < 2e-10
    assert (result.best["rule"], result.best["tenure"] > 36) == ("walk", True)


def test_units_do_not_change_the_answer():
    for scale, shift in [(1e-30, 0), (1e30, 0), (1, 1e8), (1, -1e3)]:

        def target(config, instance, seed, scale=scale, shift=shift):
            return scale * bowl(config, instance, seed) + shift

        result = dt.tune(target, SPACE, range(5), budget=100)
        assert (result.best["x"], result.best["y"]) == pytest.approx((0.3, 0.6), abs=0.12)
        assert result.effects["significant"]["x"]
        assert result.gain.significant


def test_budget_in_time_ends_with_an_answer_and_a_gain():
    result = dt.tune(bowl, SPACE, range(3), budget="2s", strategy="random")
    assert result.finished
    assert result.record.state.seconds > 1.5
    assert result.gain.pairs > 0


def test_a_stall_at_the_end_of_the_search_leaves_time_to_validate():
    calls = []

    def stalling(*call):
        time.sleep(3 if len(calls) == 20 else 0)
        calls.append(call)
        return bowl(*call)

    assert dt.tune(stalling, SPACE, range(3), budget="3s", strategy="random").gain.pairs > 0


def test_parameters_may_share_a_name_with_a_column():
    space = dt.Space({"phase": dt.Int(1, 9), "cost": dt.Real(0, 1), "host": dt.Int(1, 2)})
    runs = dt.tune(lambda config, *_: config["phase"], space, [0], budget=5).runs
    assert (runs["cost"] == runs["phase (parameter)"]).all()
    assert runs["phase"][0] == "screening"
    assert set(runs["host"]) <= {1, 2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": 0}, "budget must be a whole number of at least 1"),
        ({"budget": "soon"}, 'a time such as "2h"'),
        ({"instances": "train/*.cnf"}, "must be a list of instances"),
        ({"instances": []}, "must hold 1 to"),
        ({"test_instances": [2, 3]}, "same as training instance 2"),
        ({"strategy": "adaptve"}, "Did you mean 'adaptive'"),
        ({"aggregate": "medain"}, "Did you mean 'median'"),
        ({"goals": {"gap": "min"}}, "dt.Minimize"),
        ({"target": lambda config: 1}, r"target\(config, instance, seed\)"),
        ({"target": lambda *_: {"gap": 1, "time": 2}}, "Say which one to tune"),
        ({"space": dict(SPACE)}, "must be a dt.Space"),
        ({"goals": {"coast": dt.Minimize()}, "target": lambda *_: {"cost": 1}}, "mean 'cost'"),
        ({"instances": np.array(3)}, "must be a list of instances"),
        ({"deterministic": "false"}, "must be True or False"),
        ({"failure_cost": 1e200}, "failure_cost must lie within"),
        ({"goals": {"": dt.Minimize()}}, "goals must look like"),
        ({"store": 5}, "A store is a file or a folder"),
        ({"store": "~no-such-user/runs"}, "A store is a file or a folder"),
        ({"timeout": -1}, "timeout must be a positive"),
        ({"memory_limit": 500}, '"500MB"'),
        ({"workers": 250, "goals": {"wall_seconds": dt.Minimize()}}, "wall times would be wrong"),
    ],
)
def test_mistakes_are_named(arguments, message):
    usual = {"target": bowl, "space": SPACE, "instances": range(3), "budget": 10}
    with pytest.raises(dt.DoetuneError, match=message):
        dt.tune(**(usual | arguments))


def test_response_keeps_its_spelling_in_the_summary():
    how = {"aggregate": "relative", "goals": {"nCuts": dt.Minimize()}}
    assert "Relative nCuts: 1 by default" in dt.tune(bowl, SPACE, [0], budget=40, **how).summary()
