"""Fits on planted surfaces: invariances, awkward data, intervals and optima."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import doetune as dt

SPACE = dt.Space(
    {
        "a": dt.Real(10, 30),
        "rate": dt.Real(0.01, 100, log=True),
        "n": dt.Int(1, 9),
        "rule": dt.Choice(["x", "y", "z"]),
    }
)
SQUARE = dt.Space({"u": dt.Real(-1, 1), "v": dt.Real(-1, 1)})
PLAIN = {"transform": "none", "reduce": False}


def truth(table):
    a, rate, n = (table.a - 20) / 10, np.log10(table.rate) / 2, (table.n - 5) / 4
    bowl = (a - 0.3) ** 2 + (rate + 0.4) ** 2 + 0.5 * (a - 0.3) * (rate + 0.4) + (n - 0.3) ** 2
    return bowl + 0.5 * (table.rule != "y")


def sample(seed, runs=120, noise=0.1):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(SPACE.decode(SPACE.sample(runs, rng)))
    return table.assign(y=np.exp(truth(table) + noise * rng.normal(size=runs)))


def grid(function, levels=(-1, 0, 1), noise=0.0, times=1):
    table = pd.DataFrame(list(product(levels, levels)) * times, columns=["u", "v"])
    errors = noise * np.random.default_rng(0).normal(size=len(table))
    return table.assign(y=function(table.u, table.v) + errors)


@pytest.mark.parametrize("seed", range(5))
def test_fit_is_the_same_in_any_row_order_and_any_units(seed):
    table = sample(seed).assign(day=np.arange(120) % 3)
    fit = dt.fit(table, SPACE, "y", block="day")
    assert (fit.order, fit.transform.name("y")) == ("quadratic", "log(y)")
    shuffled = dt.fit(table.sample(frac=1, random_state=seed), SPACE, "y", block="day")
    assert_allclose(shuffled.coefficients, fit.coefficients, rtol=1e-7)
    assert list(shuffled.removed) == list(fit.removed)
    units = dt.Space({**SPACE, "a": dt.Real(1e6 + 1e4, 1e6 + 3e4)})
    other = table.assign(a=1e6 + 1e3 * table.a, y=table.y * 1e-9)
    scaled = dt.fit(other, units, "y", block="day")
    assert_allclose(scaled.coefficients[1:], fit.coefficients[1:], rtol=1e-7)
    assert_allclose(scaled.predict(other).iloc[:, :5], fit.predict(table).iloc[:, :5] * 1e-9)


@pytest.mark.parametrize("model", [["a", "rate", "a:rate", "a^2"], ["a:rate", "n^3"]])
def test_natural_coefficients_give_the_same_surface(model):
    table = sample(1)
    fit = dt.fit(table, SPACE, "y", model=model, **PLAIN)
    values = {"Intercept": 1, "a": table.a, "n": table.n, "log(rate)": np.log(table.rate)}
    total = 0
    for term, estimate in fit.natural_coefficients.estimate.items():
        for name, _, power in (part.partition("^") for part in term.split(":")):
            estimate = estimate * values[name] ** int(power or 1)
        total = total + estimate
    assert_allclose(total, fit.predict(table).fit)


def test_data_far_from_the_ranges_keep_the_model_that_was_asked_for():
    table = grid(lambda u, v: u * v + v, levels=(5, 6, 8), noise=0.1)
    fit = dt.fit(table, SQUARE, "y", model=["v", "u:v"], **PLAIN)
    columns = np.column_stack([np.ones(9), table.v, table.u * table.v])
    assert_allclose(fit.coefficients.estimate, np.linalg.lstsq(columns, table.y)[0])


def test_prediction_intervals_hold_new_runs_after_all_the_choices():
    held = []
    for seed in range(20):
        new = sample(100 + seed, 200)
        found = dt.fit(sample(seed), SPACE, "y").predict(new)
        held.append(new.y.between(found.low, found.high).mean())
    assert 0.92 < np.mean(held) < 0.97


def test_interval_without_a_block_spans_the_blocks():
    table = sample(0, 400)
    table["day"] = np.arange(400) % 20
    table["y"] *= np.exp(np.random.default_rng(0).normal(size=20))[table.day]
    fit = dt.fit(table, SPACE, "y", block="day")
    anywhere, there = fit.predict(table.drop(columns="day")), fit.predict(table)
    assert table.y.between(anywhere.low, anywhere.high).mean() > 0.88
    assert (there.high / there.low).max() < 1.7
    with pytest.raises(dt.SpecError, match="is no block"):
        fit.predict(table.assign(day=77))


def test_response_that_reaches_zero_gets_an_offset():
    table = sample(2, noise=0.3)
    table["y"] = np.maximum(table.y**2 - 3, 0)
    fit = dt.fit(table, SPACE, "y")
    assert fit.transform.offset > 0
    assert fit.transform.power < 0.5
    found = fit.predict(table)
    assert found.low.min() == 0
    assert table.y.between(found.low, found.high).mean() > 0.9
    assert dt.fit(table.assign(y=table.y - 1), SPACE, "y").transform.name("y") == "y"
    with pytest.raises(dt.SpecError, match="goes down to -1"):
        dt.fit(table.assign(y=table.y - 1), SPACE, "y", transform="log")


def test_exact_data_give_the_exact_terms():
    fit = dt.fit(grid(lambda u, v: 5 + u + 2 * u**2, times=2), SQUARE, "y")
    assert dict(fit.coefficients.estimate) == pytest.approx({"Intercept": 5, "u": 1, "u^2": 2})
    assert fit.outliers == []


def test_outliers_are_flagged_and_dropped_only_on_request():
    table = sample(3)
    table.loc[17, "y"] *= 5
    fit = dt.fit(table, SPACE, "y", transform="log")
    assert (fit.outliers, len(fit.rows)) == ([17], 120)
    fit = dt.fit(table, SPACE, "y", transform="log", drop_outliers=True)
    assert (fit.dropped, fit.outliers, len(fit.rows)) == ([17], [], 119)


def test_what_cannot_be_estimated_is_named():
    table = grid(lambda u, v: 3 + u, levels=(-1, 1), noise=0.1, times=2)
    table.loc[8] = [0, 0, 3]
    with pytest.warns(dt.DoetuneWarning, match=r"v\^2 \(with u\^2\)"):
        dt.fit(table, SQUARE, "y", model="quadratic")
    assert dt.fit(table, SQUARE, "y").fit_summary.aliased.tolist() == [False, False, True]
    with pytest.warns(dt.DoetuneWarning, match="zero residual degrees"):
        saturated = dt.fit(table[:4], SQUARE, "y", model="2fi")
    assert saturated.coefficients.p.isna().all()
    assert saturated.predict(table).low.isna().all()
    with pytest.warns(dt.DoetuneWarning, match=r"u \(with side\[-1"):
        dt.fit(table[:8].assign(side=table.u), SQUARE, "y", block="side")
    with pytest.warns(dt.DoetuneWarning, match="never vary.*: v"):
        dt.fit(table.assign(v=0.5), SQUARE, "y")
    with pytest.warns(dt.DoetuneWarning, match="Left out 2 rows .*: 1, 6"):
        assert len(dt.fit(table.assign(y=table.y.drop([1, 6])), SQUARE, "y").rows) == 7


def test_value_that_was_never_run_is_not_predicted_in_silence_nor_recommended():
    with pytest.warns(dt.DoetuneWarning, match="never run: rule = y"):
        fit = dt.fit(sample(0).query("rule != 'y'"), SPACE, "y", reduce=False)
    points = [{"a": 20, "rate": 1, "n": 5, "rule": rule} for rule in "xyz"]
    assert fit.predict(points).outside.tolist() == [False, True, False]
    assert dt.optimize(fit).settings["rule"] != "y"


def test_points_beyond_the_runs_are_marked():
    table = dt.design(SQUARE, "ccd", alpha=1.5).table
    fit = dt.fit(table.assign(y=table.u + table.v**2), SQUARE, "y")
    points = {"u": [1, 1.5, 1.6, 1.4], "v": [-1, 0, 0, 1.4]}
    assert fit.predict(points).outside.tolist() == [False, False, True, True]


def test_definitive_screening_finds_curvature_without_the_interactions():
    space = dt.Space(dict.fromkeys("abcdef", dt.Real(-1, 1)))
    table = dt.design(space, "definitive", replicates=2).table
    noise = np.random.default_rng(0).normal(0, 0.05, len(table))
    fit = dt.fit(table.assign(y=table.a - 2 * table.b**2 + noise), space, "y")
    assert fit.coefficients.estimate["b^2"] == pytest.approx(-2, abs=0.1)


def test_conditional_factor_is_fitted_and_optimised_where_it_is_active():
    space = dt.Space({"on": dt.Choice([False, True]), "w": dt.Real(0, 1, when="on")})
    table = pd.DataFrame(space.decode(space.sample(40, np.random.default_rng(0))))
    table["y"] = (1 + 4 * (table.w - 0.8) ** 2).fillna(1.2)
    fit = dt.fit(table, space, "y")
    assert_allclose(fit.predict([{"on": False}, {"on": True, "w": 0.3}]).fit, [1.2, 2])
    assert dt.optimize(fit).settings == pytest.approx({"on": True, "w": 0.8}, abs=1e-4)
    assert dt.optimize(fit, {"y": dt.Target(1.2)}, fixed={"on": False}).settings == {"on": False}


def test_optimum_keeps_integers_whole_and_enumerates_choices():
    fit = dt.fit(sample(0, noise=0), SPACE, "y")
    with pytest.raises(dt.SpecError, match=r"must be \(low, high\)"):
        dt.optimize(fit, bounds={"a": 5})
    best = dt.optimize(fit).settings
    assert best.pop("rule") == "y"
    assert best == pytest.approx({"a": 23, "rate": 10**-0.8, "n": 6}, rel=1e-3)
    assert type(best["n"]) is int
    held = dt.optimize(fit, fixed={"a": 13, "rule": "z"}).settings
    assert held.pop("rule") == "z"
    assert held == pytest.approx({"a": 13, "rate": 10**-0.3, "n": 6}, rel=1e-3)


def test_best_whole_number_is_not_always_the_nearest():
    space = dt.Space({"u": dt.Int(-3, 3), "v": dt.Int(-3, 3)})
    table = grid(lambda u, v: 9 * (u - 2 * v - 0.1) ** 2 + (v - 0.45) ** 2, levels=range(-3, 4))
    best = dt.optimize(dt.fit(table, space, "y", model="quadratic", **PLAIN)).settings
    assert best == dict(table.loc[table.y.idxmin(), ["u", "v"]])


def test_optimum_respects_forbidden_settings_weights_and_limits():
    space = dt.Space(SQUARE, forbidden=["u + v > 1"])
    table = grid(lambda u, v: 9 + (u - 1) ** 2 + (v - 1) ** 2).assign(cost=lambda t: t.u + 2)
    near, cost = (dt.fit(table, space, name, model="quadratic") for name in ("y", "cost"))
    assert dt.optimize(near).settings == pytest.approx({"u": 0.5, "v": 0.5}, abs=0.01)
    goals = {"y": dt.Minimize(weight=3), "cost": dt.Minimize()}
    ours = dt.optimize([near, cost], goals, fixed={"v": -0.5})
    theirs = optimize.minimize_scalar(
        lambda u: -(((5.75 - (u - 1) ** 2) / 8) ** 3) * (1 - u) / 2, bounds=(-1, 1)
    )
    assert ours.settings["u"] == pytest.approx(theirs.x, abs=1e-3)
    hopeless = dt.optimize(cost, {"cost": dt.Minimize(limit=0.5)})
    assert (hopeless.desirability, hopeless.settings["u"]) == (0, -1)
    assert "No setting is predicted to meet every limit" in hopeless.summary()


def test_paths_go_down_the_response_under_a_falling_transform():
    table = grid(lambda u, v: 1 / (9 - u - (v - 0.2) ** 2 - u**2))
    fit = dt.fit(table, SQUARE, "y", model="quadratic", transform=-1)
    assert fit.steepest([0, 0.3]).fit.is_monotonic_decreasing
    assert fit.canonical().kind == "minimum"
    assert fit.canonical().point == pytest.approx({"u": -0.5, "v": 0.2})


def test_ridge_of_a_saddle_without_a_slope_along_its_fall():
    fit = dt.fit(grid(lambda u, v: u**2 + u - v**2), SQUARE, "y", model="quadratic", **PLAIN)
    assert fit.canonical().kind == "saddle"
    angles = np.linspace(0, np.pi, 20001)
    for radius, found in fit.ridge([0.1, 1]).fit.items():
        u, v = radius * np.cos(angles), radius * np.sin(angles)
        assert found == pytest.approx((u**2 + u - v**2).min(), abs=1e-6)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"a": lambda t: t.a.where(t.index != 4, "ten")}, {}, "Row 4, column 'a': 'ten' is not"),
        ({"a": lambda t: t.a.where(t.index != 5)}, {}, "Row 5, column 'a': The factor has no"),
        ({"y": lambda t: t.y.where(t.index != 6, np.inf)}, {}, "Row 6, column 'y'"),
        ({"rule": "xx"}, {}, "Row 0, column 'rule': 'xx' is not one of its values. Did you"),
        ({"rate": 0}, {}, "log scale"),
        ({"y": np.nan}, {}, "No row has a value"),
        ({}, {"model": ["a", "a:rte"]}, "Did you mean 'rate'"),
        ({}, {"model": ["rule^2"]}, "no powers"),
        ({}, {"model": "quadratc"}, "Did you mean 'quadratic'"),
        ({}, {"transform": "lg"}, "Did you mean 'log'"),
        ({}, {"block": "day"}, "no column 'day'"),
        ({"day": ["Mon", "mon"] * 60}, {"block": "day"}, "Spell them alike"),
    ],
)
def test_mistakes_are_named(change, options, message):
    with pytest.raises(dt.SpecError, match=message):
        dt.fit(sample(0).assign(**change), SPACE, "y", **options)


@pytest.mark.parametrize("seed", range(40))
def test_any_small_table_gives_a_summary_and_an_optimum(seed):
    rng = np.random.default_rng(seed)
    table = sample(seed, runs=int(rng.integers(1, 14)))
    table["y"] = [table.y, table.y.round(), 0 * table.y, -table.y][seed % 4]
    table["day"] = rng.integers(1 + seed % 3, size=len(table))
    model = ["auto", "quadratic", "linear", ["a^2"], []][seed % 5]
    with warnings.catch_warnings(action="ignore", category=dt.DoetuneWarning):
        fit = dt.fit(table, SPACE, "y", model=model, block="day")
    assert f"from {len(table)} run" in fit.summary()
    assert dt.optimize(fit).settings.keys() == SPACE.keys()
