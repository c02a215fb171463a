"""The default strategy on timed targets, in wide and long studies, and near the default."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import doetune as dt
from doetune.objective import Objective
from doetune.runs import Outcome, Run
from doetune.strategies.adaptive import Adaptive
from doetune.strategies.base import History
from doetune.surfaces import gaussian_process as gp
from doetune.surfaces import pooled, sparse_process

TIME = {"wall_seconds": dt.Minimize()}


def cube(size, default=None):
    return {f"x{at}": dt.Real(0, 1, default=default) for at in range(size)}


def simulate(space, seconds, budget, seed, timeout):
    """A timed search on a pretended clock: its answer, and its runs."""
    objective, runs, memo = Objective("wall_seconds", timeout=timeout), [], {}

    def history():
        known = space, objective, range(10), seed, False, runs, len(runs)
        return History(*known, budget, budget - len(runs), memo)

    while len(runs) < budget:
        batch = Adaptive().propose(history())
        memo = batch.memo
        for call in batch.proposals:
            needed = seconds(call.config, call.instance, np.random.default_rng(call.seed))
            limit = call.cap or timeout
            status = "ok" if needed < limit else "capped" if call.cap else "timeout"
            outcome = Outcome(status, {"wall_seconds": min(needed, limit)})
            runs.append(Run(len(runs), 0, call, None, outcome))
    return Adaptive().recommend(history()), runs


def steep(config, instance, rng):
    miss = (config["x0"] - 0.3) ** 2 + (config["x1"] - 0.7) ** 2
    return 1.5**instance * np.exp(14 * miss + 0.3 * rng.normal())


@pytest.mark.parametrize("seed", [1, 2])
def test_caps_save_most_of_the_time_and_keep_the_answer(seed):
    best, runs = simulate(dt.Space(cube(3)), steep, 200, seed, timeout=1e6)
    spent = sum(run.outcome.responses["wall_seconds"] for run in runs)
    calls = [run.call for run in runs]
    whole = sum(steep(c.config, c.instance, np.random.default_rng(c.seed)) for c in calls)
    assert spent < whole / 3
    assert_allclose([best["x0"], best["x1"]], [0.3, 0.7], atol=0.07)


def test_timeouts_on_hard_instances_are_not_held_against_good_settings():
    best, runs = simulate(dt.Space(cube(3)), steep, 200, 1, timeout=12)
    assert sum(run.timed_out for run in runs) > 20
    assert_allclose([best["x0"], best["x1"]], [0.3, 0.7], atol=0.08)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_caps_do_not_hide_rare_disasters(seed):
    def seconds(config, instance, rng):
        bold = config["rule"] == "bold"
        usual = (1 if bold else 2) * np.exp(0.2 * rng.normal() + config["x0"])
        return 1000 if bold and rng.random() < 0.08 else usual

    space = dt.Space(cube(1) | {"rule": dt.Choice(["safe", "bold"])})
    assert simulate(space, seconds, 300, seed, timeout=100)[0]["rule"] == "safe"


def test_a_real_command_is_cut_off_and_the_summary_says_so(tmp_path, cli):
    (tmp_path / "study.toml").write_text(
        'budget = 40\n[target]\ncommand = "sleep {x}"\n[responses.wall_seconds]\n'
        '[parameters.x]\ntype = "real"\nrange = [0.002, 0.6]\nlog = true\n'
    )
    assert "Capping cut off" in cli("tune", tmp_path / "study.toml").out
    result = dt.load(tmp_path)
    capped = result.runs[result.runs.status == "capped"]
    assert capped.wall_seconds.sum() < capped.x.sum()
    assert result.best["x"] < 0.02


@pytest.mark.parametrize("strategy", ["adaptive", "paramils"])
def test_a_time_that_the_target_reports_is_never_capped(strategy):
    def target(config, instance, seed):
        time.sleep(0.02)
        return {"wall_seconds": config["x0"] / 1000}

    options = {"budget": 30, "goals": TIME, "timeout": 30, "strategy": strategy}
    result = dt.tune(target, dt.Space(cube(1)), [0], **options)
    assert not any(run.call.cap for run in result.made)
    assert (result.runs.measured_seconds >= 0.02).all()


def test_a_budget_in_time_screens_once():
    def target(config, instance, seed):
        time.sleep(0.001 + 0.05 * config["x0"])

    runs = dt.tune(target, dt.Space(cube(2)), [0], budget="3s", goals=TIME).runs
    first = (runs.phase != "screening").idxmax()
    assert first
    assert not (runs.phase[first:] == "screening").any()


def test_sparse_process_with_every_run_as_a_knot_is_the_exact_one():
    rng, space = np.random.default_rng(0), dt.Space(cube(3))
    features = gp.embed(space, space.sample(60, rng))
    layout = gp.Layout(features, np.arange(60) % 4, rng.normal(size=4))
    theta, scores, weights = gp.prior(3)[0], rng.normal(size=60), np.full(4, 0.25)
    exact, sparse = (
        kind(layout, theta) for kind in (gp.ExactProcess, sparse_process.SparseProcess)
    )
    assert_allclose(sparse.leave_one_out(scores), exact.leave_one_out(scores), atol=1e-3)
    new = gp.embed(space, space.sample(5, rng))
    ours, theirs = (each.posterior(scores, weights).joint(new) for each in (sparse, exact))
    for got, wanted in zip(ours, theirs, strict=True):
        assert_allclose(got, wanted, atol=1e-3)


def test_a_long_study_learns_from_all_its_runs():
    """The slope is too slight for any thousand of the runs to show."""
    rng, space, count = np.random.default_rng(1), dt.Space(cube(2)), 20_000
    points, instances = space.sample(count, rng), np.arange(count) % 10
    costs = (1 + instances) * (10 + 0.15 * points[:, 0] + rng.normal(size=count))
    data = pooled.Observations(points, instances, costs, costs < 0, np.full(count, np.nan))
    posterior = pooled.fit_surface(space, data, "mean", {}).posterior
    ends = gp.embed(space, np.array([[0.1, 0.5], [0.9, 0.5]]))
    assert np.diff(posterior.mean(ends))[0] > 2 * posterior.doubt(ends)[1]


def bowl(config, instance, seed):
    cost = 4 * (config["x0"] - 0.1) ** 2 + 2 * (config["x1"] - 0.2) ** 2
    return (1 + instance) * (3 + cost + 0.1 * np.random.default_rng(seed).normal())


@pytest.mark.parametrize("seed", [3, 5, 8])
def test_idle_parameters_stay_at_their_defaults_and_changes_share_the_gain(seed):
    space = dt.Space(cube(5, 0.8) | {"rule": dt.Choice(["a", "b", "c"], default="b")})
    result = dt.tune(bowl, space, range(8), budget=300, seed=seed)
    assert {n for n in space if result.best[n] != space.default[n]} == {"x0", "x1"}
    # The planted shares are 1.96 and 0.72 of 2.68.
    assert_allclose(result.changes.share[["x0", "x1"]], [0.73, 0.27], atol=0.12)
    assert result.changes.best.to_dict() == {n: result.best[n] for n in ("x0", "x1")}
    assert "Changes from the default" in result.summary()


def test_changes_follow_conditions_and_forbidden_combinations():
    space = dt.Space(
        {
            "on": dt.Choice([False, True], default=False),
            "size": dt.Real(0, 1, default=0.0, when="on"),
            "extra": dt.Real(0, 1, when="on"),
            "wide": dt.Choice([False, True], default=False),
        },
        forbidden=["on and not wide"],
    )

    def target(config, instance, seed):
        noise = 0.02 * np.random.default_rng(seed).normal()
        return 3 - config["on"] - config.get("size", 0) + noise

    tables = [dt.tune(target, space, [0], budget=150, seed=seed).changes for seed in (1, 2, 3)]
    for changes in tables:
        assert list(changes.index) == ["wide", "on", "size", "extra"]
        assert changes.share.sum() == pytest.approx(1)
    assert np.median([each.share["size"] for each in tables]) == pytest.approx(0.5, abs=0.1)


def test_a_wide_conditional_space_is_tuned():
    space = cube(10)
    for at in range(30):
        space[f"on{at}"] = dt.Choice([False, True], when=f"on{at - 1}" if at % 3 else None)
        space[f"rate{at}"] = dt.Real(0, 1, when=f"on{at}")

    def target(config, instance, seed):
        return bowl(config, instance, seed) + (1 + instance) * config.get("rate1", 1)

    best = dt.tune(target, dt.Space(space), range(5), budget=200).best
    assert_allclose([best["x0"], best["x1"], best["rate1"]], [0.1, 0.2, 0], atol=0.2)
