"""The first paper's strategies, on planted surfaces and on its own Figure 3."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from conftest import write_study
from test_report import browse

import doetune as dt
from doetune.space.cells import coded_rows
from doetune.strategies.paper.region import Region
from doetune.strategies.paper.screening import decide, factorial_fit, main_effects
from doetune.surfaces.regression.experiment import Experiment

FIVE = ["paramils", "rcs", "three-phase-paramils", "three-phase-rcs", "three-phase-rsm"]
SPACE = dt.Space(
    {
        "a": dt.Real(0, 10, default=0),
        "rate": dt.Real(1e-4, 1, log=True, default=1),
        "n": dt.Int(1, 20, default=1),
        "idle": dt.Real(0, 1, default=0),
    }
)
MIXED = dt.Space(
    {
        "rule": dt.Choice(["p", "q", "r"]),
        "w": dt.Real(0, 1, when='rule == "q"'),
        "depth": dt.Choice([1, 2, 4, 8, 16], ordered=True),
        "x": dt.Real(0, 1),
        "fixed": dt.Choice(["only"]),
    },
    forbidden=["x > 0.9 and depth == 16"],
)
COLUMNS = ["instance", "seed", "phase", "status", "cost"]


def truth(config):
    coded = config["a"] / 10 - 0.8, np.log10(config["rate"]) / 4 + 0.7, config["n"] / 20 - 0.75
    return 4 * sum(each**2 for each in coded)


def bowl(config, instance, seed):
    return (
        10 * instance + truth(config) + random.Random(seed + int(1e6 * truth(config))).gauss(0, 0.1)
    )


def mixed(config, instance, seed):
    assert not (config["x"] > 0.9 and config["depth"] == 16)
    assert ("w" in config) == (config["rule"] == "q")
    cost = {"p": 2, "q": 1 - config.get("w", 0), "r": 3}[config["rule"]] + (config["x"] - 0.7) ** 2
    return cost + 1 / config["depth"] + random.Random(seed).gauss(0, 0.05)


def trace(result):
    return result.record.state.trace


def test_figure_3_leads_to_the_papers_decisions(reference):
    table = pd.read_csv(reference / "gunawan_fig3" / "data.csv")
    space = dt.Space(dict.fromkeys("ABC", dt.Real(-1, 1)))
    experiment = Experiment(space, coded_rows(space, table), np.zeros(16, dtype=int))
    effects = main_effects(factorial_fit(experiment, table.Obj.to_numpy(float)), 0.05)
    assert {name: each.effect for name, each in effects.items()} == pytest.approx(
        {"B": -3, "A": 1.75, "C": 1}
    )
    assert [name for name, each in effects.items() if each.p < 0.05] == ["B", "A"]
    region = decide(Region.whole(space, np.random.default_rng(0)), effects, 0.1, 0.05)
    assert region.describe() == {"A": [-1, -0.6], "B": [0.6, 1], "C": [-1, -1]}


@pytest.mark.parametrize("strategy", [*FIVE, dt.ParamILS("basic")])
def test_strategy_ends_near_the_optimum_on_exactly_its_budget(strategy):
    result = dt.tune(bowl, SPACE, range(8), budget=700, strategy=strategy)
    assert truth(result.best) < 0.15
    assert len(result.runs) == 700
    assert result.gain.significant
    if str(strategy).startswith("three"):
        phases = list(result.runs.phase.unique())
        assert phases == ["screening", "exploration", "exploitation", "validation"]
        assert result.effects.significant[["a", "rate", "n"]].all()


@pytest.mark.parametrize("strategy", FIVE)
def test_choices_conditions_and_forbidden_settings(strategy):
    result = dt.tune(mixed, MIXED, range(4), budget=500, strategy=strategy)
    assert set(result.runs.status) == {"ok"}
    assert result.best["rule"] == "q"
    assert result.best["w"] > 0.7
    assert result.best["depth"] >= 8


@pytest.mark.parametrize("aggregate", ["relative", "median"])
@pytest.mark.parametrize("strategy", FIVE)
def test_other_objectives_and_failing_regions(strategy, aggregate):
    def target(config, instance, seed):
        assert config["a"] < 9.5
        return -(10**instance) * (5 + bowl(config, 0, seed))

    how = {"goals": {"score": dt.Maximize()}, "aggregate": aggregate, "strategy": strategy}
    best = dt.tune(target, SPACE, range(3), budget=400, **how).best
    assert best["a"] < 9.5
    assert truth(best) < truth(SPACE.default) / 4


def test_descent_moves_downhill_and_stops_where_the_surface_bends():
    def slope(config, instance, seed):
        x = min(config["x"], 0.7)
        return max(0.35 - x, 3 * (x - 0.35)) / 2 + random.Random(seed).gauss(0, 0.002)

    space = dt.Space({"x": dt.Real(0, 1), "y": dt.Real(0, 1)})
    strategy = dt.ThreePhase(
        None, screening=0.1, exploration=0.9, delta=0.04, alpha=0.001, rounds=9
    )
    result = dt.tune(slope, space, range(5), budget=900, strategy=strategy)
    rounds = trace(result)["exploration"]
    assert rounds[0]["ranges"]["x"] == [0, 0.08]
    assert len(rounds) > 2
    assert np.all(np.diff([each["objective"] for each in rounds]) < 0)
    assert all(each["step"] == {"x": 1} for each in rounds[:-1])
    assert rounds[-1]["stop"] == "curvature"
    assert result.narrowed["x"].low < 0.35 < result.narrowed["x"].high
    assert result.narrowed["y"].count == 1


def test_descent_stops_at_a_bound_and_stays_inside_it(tmp_path):
    def plane(config, instance, seed):
        return config["x"] - config["n"] / 20 + random.Random(seed).gauss(0, 0.01)

    space = dt.Space({"x": dt.Real(0, 1), "n": dt.Int(1, 5)})
    strategy = dt.ThreePhase(dt.ConvexSearch(), delta=0.05, alpha=0.001)
    result = dt.tune(plane, space, range(5), budget=400, strategy=strategy)
    assert trace(result)["exploration"][-1]["stop"] == "bound"
    assert trace(result)["ranges"] == {"x": [0, 0.1], "n": [3, 5]}
    page = browse(result.report(tmp_path))
    for text in ("0.1%", "half widths along path 1", "screened", "crossed a bound"):
        assert text in page.text


def test_without_a_significant_parameter_the_whole_space_is_handed_on():
    result = dt.tune(lambda *_: 1, SPACE, range(3), budget=200, strategy="three-phase-rcs")
    assert result.narrowed == SPACE
    assert "whole space was handed on" in result.summary()


def test_many_parameters_get_a_fraction():
    space = dt.Space({f"x{at}": dt.Real(0, 1) for at in range(15)})

    def target(config, instance, seed):
        return config["x3"] - config["x9"] + random.Random(seed).gauss(0, 0.1)

    found = trace(dt.tune(target, space, range(9), budget=100, strategy="screening"))["screening"]
    assert (found["corners"], found["replicates"]) == (32, 3)
    assert set(list(found["effects"])[:2]) == {"x3", "x9"}
    with pytest.raises(dt.SpecError, match="at least 16 runs"):
        dt.tune(target, space, range(9), budget=10, strategy="screening")


@pytest.mark.parametrize("strategy", FIVE)
@pytest.mark.parametrize("budget", [1, 2, 7, 30])
def test_any_budget_is_kept(strategy, budget):
    for target, space in [(bowl, SPACE), (mixed, MIXED)]:
        result = dt.tune(target, space, [1], budget=budget, strategy=strategy)
        assert len(result.runs) == budget
        assert result.best in [run.call.config for run in result.made]


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("strategy", [*FIVE, dt.ParamILS("basic")])
def test_small_space_uses_the_budget_unless_no_distinct_run_is_left(strategy, deterministic):
    space = dt.Space({"n": dt.Int(0, 4), "on": dt.Choice([False, True])})
    how = {"budget": 150, "strategy": strategy, "deterministic": deterministic}
    result = dt.tune(lambda c, i, _: i + abs(c["n"] - 3) + c["on"], space, range(3), **how)
    assert result.best == {"n": 3, "on": False}
    assert len(result.runs) == (30 if deterministic else 150)


def test_focused_ils_gives_nothing_more_runs_than_its_answer_and_basic_gives_all_the_same():
    plain = dt.Space(
        {name: dt.Real(each.low, each.high, log=each.log) for name, each in SPACE.items()}
    )

    def counts(strategy):
        result = dt.tune(bowl, plain, range(50), budget=600, strategy=strategy)
        runs = Counter(tuple(run.call.config.values()) for run in result.made)
        return runs[tuple(result.best.values())], sorted(runs.values())

    own, every = counts("paramils")
    assert own == every[-1] > 10
    assert np.median(every) <= 2
    own, every = counts(dt.ParamILS("basic", runs_per_setting=6))
    assert set(every[1:]) == {own} == {6}


@pytest.mark.parametrize("strategy", FIVE)
def test_interrupted_study_resumes_to_the_same_runs_and_goes_on(tmp_path, strategy):
    calls = []

    def target(config, instance, seed):
        calls.append(seed)
        if len(calls) in (20, 75, 170):
            raise KeyboardInterrupt
        return bowl(config, instance, seed)

    how = {"strategy": strategy, "store": tmp_path}
    for _ in range(4):
        resumed = dt.tune(target, SPACE, range(4), budget=250, **how)
    whole = dt.tune(bowl, SPACE, range(4), budget=250, strategy=strategy)
    assert resumed.runs[[*SPACE, *COLUMNS]].equals(whole.runs[[*SPACE, *COLUMNS]])
    assert (resumed.best, len(calls)) == (whole.best, 253)
    longer = dt.tune(target, SPACE, range(4), budget=400, **how)
    assert len(calls) == 403
    assert set(longer.runs.phase[250:]) == {"exploitation", "validation"}
    assert dt.load(tmp_path).summary().partition("\n")[2] == longer.summary().partition("\n")[2]


@pytest.mark.parametrize("strategy", ["paramils", "three-phase-rcs"])
def test_parallel_study_repeats(strategy):
    def target(config, instance, seed):
        return instance + abs(config["a"] - 3) + seed % 7

    first, second = (
        dt.tune(target, SPACE, range(4), budget=150, strategy=strategy, workers=3) for _ in range(2)
    )
    assert first.runs[COLUMNS].equals(second.runs[COLUMNS])


def test_capping_cuts_off_slow_settings_without_calling_them_failures(tmp_path, cli):
    script = "[ $1 -lt 80 ] && exec sleep 600\necho 1\n"
    top = 'strategy = { name = "paramils", levels = 5 }'
    write_study(tmp_path, script, top=top, rest="[responses.wall_seconds]")
    assert "Capping cut off" in cli("tune").out
    result = dt.load(tmp_path)
    assert result.best["x"] >= 80
    assert set(result.runs.status[result.runs.x < 80]) == {"capped"}
    assert not result.runs.control.any()


def test_narrowed_space_is_exported_as_a_study_that_runs(tmp_path, cli):
    write_study(tmp_path, "echo $(( ($1 - 20) * ($1 - 20) + $3 % 50 ))\n")
    cli("tune", "--strategy", "screening")
    assert "(0, 50)" in cli("export", "--space", "irace").out
    (tmp_path / "narrow.toml").write_text(cli("export", "--space", "study").out)
    assert dt.read_space("narrow.toml")["x"].bounds == (0, 50)
    cli("tune", "narrow.toml", "--out", "second")
    assert "narrowed no ranges" in cli("export", "second", "--space", "pcs", code=2).err


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ('"three-phase"', "Did you mean 'three-phase-r"),
        ('{ name = "three-phase-paramils", level = 5 }', "Did you mean 'levels'"),
        ('{ name = "three-phase-rcs", delta = 2 }', "at most 0.5"),
    ],
)
def test_wrong_options_are_named(tmp_path, cli, strategy, message):
    write_study(tmp_path, "echo 1", top=f"strategy = {strategy}")
    assert message in cli("tune", code=2).err
