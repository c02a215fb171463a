"""Model studies, on a planted surface whose optimum moves with the features."""

import json
import math
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from test_report import browse

import doetune as dt

SPACE = dt.Space(
    {
        "x": dt.Real(0, 1),
        "effort": dt.Int(1, 9),
        "rule": dt.Choice(["a", "b"]),
        "idle": dt.Real(0, 1),
    }
)
FEATURES = dt.Space({"size": dt.Int(100, 500, limits=(100, 500)), "spread": dt.Real(0, 1)})
GAP = {"gap": dt.Minimize()}
BETWEEN, WITHIN = 0.2, 0.1


def best_x(size):
    return 0.2 + 0.6 * (size - 100) / 400


def log_gap(row):
    bowl = 4 * (row["x"] - best_x(row["size"])) ** 2 + row["size"] / 400 + row["spread"]
    return bowl - row["effort"] / 8 + 0.3 * (row["rule"] == "a")


def generate(features, seed):
    return features | {"shift": random.Random(seed).gauss(0, BETWEEN)}


def target(config, instance, seed):
    rng = random.Random(seed)
    gap = math.exp(log_gap(config | instance) + instance["shift"] + rng.gauss(0, WITHIN))
    return {"gap": gap, "work": config["effort"] * instance["size"] * (1 + rng.gauss(0, 0.03))}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    store = tmp_path_factory.mktemp("model")
    return dt.model(target, SPACE, FEATURES, generate, goals=GAP, budget=500, store=store)


def fresh(count, seed=0):
    rng = np.random.default_rng(seed)
    pairs = zip(*(s.decode(s.sample(count, rng)) for s in (SPACE, FEATURES)), strict=True)
    return pd.DataFrame(
        config | features | target(config, generate(features, 10_000 + at), at)
        for at, (config, features) in enumerate(pairs)
    )


def coverage(model, runs, name="gap"):
    found = model.predict(runs)[name]
    return runs[name].between(found.low, found.high).mean()


def test_budget_is_kept_and_confirmation_is_on_fresh_instances(model):
    runs = model.runs
    assert runs.phase.value_counts().to_dict() == {"exploration": 429, "validation": 71}
    design, judging = (set(runs.instance[runs.phase == each]) for each in runs.phase.unique())
    assert not design & judging
    assert set(runs.columns) >= {*SPACE, *FEATURES, "gap", "work"}
    assert model.confirmed == {"gap": True, "work": True}
    assert model.confirmation.trend.min() > 0.85


def test_recommendation_follows_the_features(model):
    for size in (100, 250, 500):
        found = model.recommend(size=size, spread=0.5)
        assert found["x"] == pytest.approx(best_x(size), abs=0.03)
        assert (found["effort"], found["rule"], found.outside) == (9, "b", False)
        truth = math.exp(log_gap(found.settings | found.features))
        assert found.responses.fit["gap"] == pytest.approx(truth, rel=0.2)
    assert model.recommend()["x"] == pytest.approx(0.55, abs=0.1)
    assert [each.features["size"] for each in model.grid] == [100] * 3 + [300] * 3 + [500] * 3
    assert "OUTSIDE" in model.recommend(size=900, spread=0.5).summary()
    with pytest.raises(dt.SpecError, match=r"^The feature 'size': '6o' is not a number"):
        model.recommend(size="6o", spread=0.5)


def test_intervals_hold_runs_on_new_instances(model):
    assert 0.92 < coverage(model, fresh(2000)) < 0.985
    assert model.fits["gap"].experiment.ratio == pytest.approx((BETWEEN / WITHIN) ** 2, rel=0.45)


def test_instance_variance_is_the_known_one_of_a_balanced_layout():
    """There REML gives the estimates of the one-way analysis of variance."""
    from doetune.surfaces.regression.experiment import Experiment
    from doetune.surfaces.regression.least_squares import Basis, Regression
    from doetune.surfaces.regression.variance import with_instance_variance

    rng, groups = np.random.default_rng(0), np.repeat(np.arange(12), 5)
    values = rng.normal(size=60) + 2 * rng.normal(size=12)[groups]
    runs = Experiment(FEATURES, np.zeros((60, 2)), 0 * groups, groups=groups)
    fit = Regression(with_instance_variance(Basis(runs, runs.model([])), values), values)
    within = values.reshape(12, 5).var(axis=1, ddof=1).mean()
    between = 5 * values.reshape(12, 5).mean(axis=1).var(ddof=1)
    total = between / 5 + 0.8 * within
    freedom = total**2 / ((between / 5) ** 2 / 11 + (0.8 * within) ** 2 / 48)
    assert_allclose([fit.variance, *fit.scatter], [within, total, freedom], rtol=1e-4)


def test_overlay_matches_the_true_regions(model, tmp_path):
    settings = {"x": 0.5, "effort": 5, "rule": "b", "idle": 0}
    found = model.overlay(limits={"gap": (1, 3.5), "work": (None, 2000)}, settings=settings)
    table = found.table
    logs, deviation = log_gap(table.assign(**settings)), math.hypot(BETWEEN, WITHIN)
    meets = logs.between(0, math.log(3.5)) & (table["size"] <= 400)
    missing = norm.cdf(0, logs, deviation) + norm.sf(math.log(3.5), logs, deviation)
    reliable = missing + norm.sf(400 / table["size"], 1, 0.03) <= 0.05
    assert 0.1 < reliable.mean() < meets.mean() < 0.8
    assert (table.meets == meets).mean() > 0.93
    assert (table.reliable == reliable).mean() > 0.9
    assert found.save(tmp_path / "overlay.pdf").read_bytes().startswith(b"%PDF")


def test_tradeoff_runs_along_the_effort(model):
    front = model.tradeoff("gap", "work", size=300, spread=0)
    assert set(front.effort) == set(range(1, 10))
    assert front.gap.is_monotonic_increasing
    assert front.work.is_monotonic_decreasing


def test_exported_model_is_evaluated_by_the_manuals_program(model):
    manual = (Path(__file__).parents[1] / "docs" / "model.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", manual, re.S)[-1], program := {})
    exported, points = json.loads(json.dumps(model.to_json())), fresh(5)
    for name in ("gap", "work"):
        theirs = [program["predict"](exported, name, row) for row in points.to_dict("records")]
        assert_allclose(theirs, model.predict(points)[name][["fit", "low", "high"]])


def test_model_that_fails_confirmation_says_so_beside_every_prediction(tmp_path):
    def wavy(config, instance, seed):
        """Three levels of x see none of the wave."""
        return 9 + config["x"] + 3 * math.sin(2 * math.pi * config["x"]) ** 2 + seed % 97 / 970

    space = dt.Space({"x": SPACE["x"]})
    how = {"design": "face-centred", "limits": {"cost": (None, 9.5)}}
    model = dt.model(wavy, space, FEATURES, generate, **how)
    with pytest.warns(dt.DoetuneWarning, match="FAILED confirmation"):
        assert not model.predict({"x": 0, "size": 100, "spread": 0})["cost"].confirmed[0]
    for ask in (model.recommend, model.overlay):
        with pytest.warns(dt.DoetuneWarning):
            assert "FAILED" in repr(ask())
    assert model.to_json()["responses"]["cost"]["confirmed"] is False
    text = browse(model.report(tmp_path)).text
    for part in ("A model failed confirmation", "95% of runs", "fresh setting", "Least power"):
        assert part in text


def test_intervals_of_a_much_repeated_composite_allow_for_its_lack_of_fit():
    def rough(config, instance, seed):
        misfit = random.Random(str([*config.values(), instance])).gauss(0, 1)
        return 20 + 3 * config["x0"] + misfit + random.Random(seed).gauss(0, 0.1)

    space = dt.Space({f"x{at}": dt.Real(0, 1) for at in range(6)})
    features = dt.Space({"size": dt.Real(0, 1)})
    how = {"design": "face-centred", "replicates": 8, "confirmation": 300, "repeats": 1}
    model = dt.model(rough, space, features, lambda features, seed: features["size"], **how)
    assert model.fits["cost"].doubt.misfit > 0
    assert model.confirmation.coverage.iloc[0] > 0.9


def test_composite_reaches_the_limits_and_no_further():
    space = dt.Space({**SPACE, "x": dt.Real(0, 1, limits=(-0.1, 1.1))})
    for design, ends in [("ccd", (-0.1, 1.1)), ("face-centred", (0, 1))]:
        runs = dt.model(target, space, FEATURES, generate, design=design, confirmation=0).runs
        assert (runs.x.min(), runs.x.max()) == pytest.approx(ends)
        assert (len(runs), runs["size"].min()) == (2 * (3 * (16 + 10) + 3), 100)


def test_screening_drops_only_what_moves_no_response():
    space = dt.Space({**SPACE, "bend": dt.Real(-1, 1)})

    def bent(config, instance, seed):
        return target(config, instance, seed) | {"third": config["bend"] ** 2 + seed % 9 / 50}

    model = dt.model(bent, space, FEATURES, generate, budget=400, screen=True)
    assert model.record.state.trace["dropped"] == {"idle": 0.5}
    assert set(model.runs.idle[model.runs.phase == "exploration"]) == {0.5}
    assert model.recommend(size=200, spread=0)["idle"] == 0.5


def test_table_of_instances_with_some_held_out():
    rows = FEATURES.decode(FEATURES.sample(40, np.random.default_rng(0)))
    table = pd.DataFrame(generate(own, at) | {"name": f"i{at}"} for at, own in enumerate(rows))
    model = dt.model(target, SPACE, FEATURES, table, goals=GAP, budget=300)
    assert model.runs.groupby("phase").instance.nunique().tolist() == [30, 10]
    assert model.recommend(instance="i7").features == pytest.approx(rows[7])
    assert model.recommend(instance="i7")["x"] == pytest.approx(best_x(rows[7]["size"]), abs=0.05)
    assert coverage(model, fresh(1000)) > 0.88


def test_real_instances_confirm_on_their_own():
    real = [generate({"size": 200 + at, "spread": 0.5}, at) | {"shift": 2} for at in range(6)]
    model = dt.model(target, SPACE, FEATURES, generate, budget=300, test_instances=real)
    verdicts = model.confirmation.confirmed["gap"]
    assert dict(verdicts) == {"test instances": False, "new instances": True}


def test_recommendation_keeps_out_of_a_failing_region():
    def fragile(config, instance, seed):
        assert config["effort"] < 8
        return target(config, instance, seed)

    model = dt.model(fragile, SPACE, FEATURES, generate, goals=GAP, budget=300)
    assert model.recommend(size=300, spread=0.5)["effort"] < 8
    assert "Predictions are for the runs that succeed" in model.summary()


def test_study_resumes_goes_on_and_takes_new_goals_without_runs(tmp_path):
    calls = []

    def counted(config, instance, seed):
        calls.append(seed)
        if len(calls) == 50:
            raise KeyboardInterrupt
        return target(config, instance, seed)

    def study(budget, features=FEATURES, goals=GAP):
        return dt.model(
            counted, SPACE, features, generate, goals=goals, budget=budget, store=tmp_path
        )

    assert not study(120).finished
    whole = dt.model(target, SPACE, FEATURES, generate, goals=GAP, budget=120, workers=2)
    assert study(120).runs.gap.equals(whole.runs.gap)
    assert len(study(160).runs) == len(calls) - 1 == 160
    cheap = study(160, goals=GAP | {"work": dt.Minimize(limit=1000)})
    assert cheap.recommend(size=300, spread=0)["effort"] <= 3
    assert (len(calls), dt.load(tmp_path).goals) == (161, cheap.goals)
    with pytest.raises(dt.StoreError, match="feature 'spread' changed"):
        study(160, dt.Space({**FEATURES, "spread": dt.Real(0, 2)}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 30}, "needs 32 runs, so with confirmation the budget must be at least 42"),
        ({"budget": 40, "design": "ccd"}, "needs 58 runs"),
        ({"budget": "1h"}, "must be in runs"),
        ({"design": "optimum"}, "Did you mean 'optimal'"),
        ({"instances": lambda features: 1}, "generator failed for size=.*TypeError"),
        ({"instances": [{"size": 1}, {"size": 2}]}, "no column 'spread'"),
        ({"features": SPACE}, "'x' is taken"),
        ({"limits": {"gap": 3}}, "limits must look like"),
        ({"goals": {"gaps": dt.Minimize()}}, "Did you mean 'gap'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(dt.DoetuneError, match=message):
        dt.model(target, SPACE, **{"features": FEATURES, "instances": generate} | options)


def test_command_with_a_generator_command(tmp_path, cli):
    (tmp_path / "solve.sh").write_text('read n < "$2"; echo $(( ($1 - n) * ($1 - n) + $3 % 9 ))')
    (tmp_path / "study.toml").write_text(
        """budget = 60
        target.command = "sh solve.sh {x} {instance} {seed}"
        parameters.x = { type = "int", range = [0, 100] }
        features.n = { type = "int", range = [20, 80] }
        [instances]
        generator = "sh -c 'echo $0' {n} {seed}"
        suffix = ".txt"
        """
    )
    assert "Least power" in cli("model", "--dry-run").out
    assert "`doetune model`" in cli("tune", code=2).err
    assert json.loads(cli("model", "--json").out)["runs"] == 60
    assert dict(json.loads(cli("recommend", ".", "n=33", "--json").out)["best"]) == {"x": 33}
    assert "Did you mean" in cli("recommend", ".", "nn=3", code=2).err
    assert "'big' is not a number" in cli("recommend", ".", "n=big", code=2).err
    assert json.loads(cli("export", "--model").out)["features"] == ["n"]
    assert "Finished: 60 of 60" in cli("status").out


def test_example_models_a_program_over_a_table(tmp_path, cli):
    folder = shutil.copytree(Path(__file__).parents[1] / "examples" / "annealing", tmp_path / "e")
    subprocess.run([sys.executable, folder / "generate.py"], check=True)
    assert "Where the limits hold" in cli("model", folder, "--budget", 80).out
    printed = cli("recommend", folder, "7.txt").out
    assert "--temp" in printed
    assert f"size = {pd.read_csv(folder / 'instances.csv')['size'][7]}," in printed
