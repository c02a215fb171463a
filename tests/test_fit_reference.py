"""Fits against R, NIST and the papers, at the tolerances that the reference data state."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import doetune as dt
from doetune.surfaces.regression.least_squares import f_test

PLAIN = {"transform": "none", "reduce": False}
MODELS = {"linear": "linear", "two_factor": "2fi", "quadratic": "quadratic"}


@pytest.fixture
def case(reference):
    def load(name):
        table = pd.read_csv(reference / name / "data.csv")
        return table, json.loads((reference / name / "expected.json").read_text())

    return load


def close(ours, theirs, rtol=1e-8, atol=1e-11):
    assert_allclose(np.asarray(ours, dtype=float), theirs, rtol=rtol, atol=atol)


def same_rows(ours, theirs):
    for name, row in theirs.items():
        for column, value in row.items():
            close(ours.loc[name, column], value, atol=0 if column == "p" else 1e-11)


def ranges(coding):
    return {name: dt.Real(*ends) for name, ends in coding.items()}


def check_model(fit, expected):
    assert sorted(fit.terms) == sorted(set(expected["terms"]) - {"Block"})
    assert sorted(fit.coefficients.index) == sorted(expected["coefficients"])
    same_rows(fit.coefficients, expected["coefficients"])
    same_rows(fit.anova, expected["type3_tests"])
    for name in ("df_residual", "residual_sd", "r2", "adjusted_r2", "press", "predicted_r2"):
        close(getattr(fit, name), expected[name])
    model = {key: expected[f"model_{key}"] for key in ("F", "df", "p")}
    totals = {"Residual": {"ss": expected["ss_residual"]}, "Total": {"ss": expected["ss_total"]}}
    same_rows(fit.anova, {"Model": model} | totals)
    if (lack := expected["lack_of_fit"])["testable"]:
        rows = {"Lack of fit": "lack_of_fit", "Pure error": "pure_error"}
        same_rows(
            fit.anova, {r: {k: lack[f"{k}_{n}"] for k in ("ss", "df")} for r, n in rows.items()}
        )
        close(fit.anova.loc["Lack of fit", ["F", "p"]], [lack["F"], lack["p"]])
    else:
        assert np.isnan(fit.anova["p"].get("Lack of fit", np.nan))


@pytest.mark.parametrize("name", ["gunawan_fig3", "gunawan_fig5"])
def test_first_papers_figures(case, name):
    table, expected = case(name)
    space = dt.Space(ranges(expected["coding"]))
    fit = dt.fit(table, space, expected["response"], model="factorial", **PLAIN)
    check_model(fit, expected)
    close(fit.effects[list(expected["effects"])], list(expected["effects"].values()))
    orders = dict(zip(fit.anova_by_order.index, expected["anova_by_order"].values(), strict=False))
    assert list(orders)[:3] == ["linear", "2fi", "3fi"]
    same_rows(fit.anova_by_order, orders)
    mains = fit.coefficients.loc[list(space)].query("p < 0.05").estimate.abs()
    ranked = mains.sort_values(ascending=False).index
    assert list(ranked) == expected["paper_conclusion"]["significant_ranked"]


def check_path(path, expected, fit_name):
    assert list(path.index) == [row["radius"] for row in expected]
    close(path[["Time", "Temp"]], [list(row["natural"].values()) for row in expected])
    close(path["fit"], [row[fit_name] for row in expected])


def test_first_order_surface_its_tests_and_steepest_path(case):
    table, expected = case("chemreact")
    space, own = dt.Space(ranges(expected["coding"])), expected["block1_first_order"]
    fit = dt.fit(table.query("Block == 'B1'"), space, "Yield", model="linear", **PLAIN)
    check_model(fit, own)
    same_rows(fit.planarity, {k: own[f"{k}_against_pure_error"] for k in fit.planarity.index})
    radii = [row["radius"] for row in own["steepest_ascent_path"]]
    check_path(fit.steepest(radii, maximize=True), own["steepest_ascent_path"], "fit")


def test_second_order_surface_in_blocks(case):
    table, expected = case("chemreact")
    space, own = dt.Space(ranges(expected["coding"])), expected["second_order_with_blocks"]
    fit = dt.fit(table, space, "Yield", model="quadratic", block="Block", **PLAIN)
    check_model(fit, own)
    orders = own["sequential_anova_against_full_model_residual"].values()
    same_rows(fit.anova_by_order, dict(zip(["blocks", *MODELS.values()], orders, strict=True)))
    ours, theirs = fit.canonical(), own["canonical"]
    assert (ours.kind, ours.outside) == (theirs["kind"], False)
    assert ours.point == pytest.approx(theirs["stationary_point"]["natural"], rel=1e-8)
    assert ours.coded == pytest.approx(theirs["stationary_point"]["coded"], rel=1e-8)
    close([ours.fit, *ours.eigenvalues], [theirs["fit_block_average"], *theirs["eigenvalues"]])
    vectors = np.array(theirs["eigenvectors_one_per_row_sign_arbitrary"])
    close(np.abs((ours.eigenvectors * vectors).sum(axis=1)), [1, 1])
    for maximize, rows in [(True, own["ridge_maximum"]), (False, own["ridge_minimum"])]:
        path = fit.ridge([row["radius"] for row in rows], maximize=maximize)
        check_path(path, rows, "fit_block_average")
    for row in own["predictions"]:
        ours = fit.predict(row["point"]).iloc[0, :5]
        close(ours, [row["fit"], *row["prediction_95"], *row["confidence_95"]])


def check_lenth(ours, effects, expected, names):
    terms = [names.get(name, name) for name in ours.effects.index]
    assert sorted(terms) == sorted(effects)
    close(ours.effects["effect"], [effects[term] for term in terms])
    close(ours.effects["p"], [expected["p"][term] for term in terms])
    margins = [expected[key] for key in ("pse", "margin_of_error", "simultaneous_margin_of_error")]
    close([ours.pse, ours.margin, ours.simultaneous_margin], margins)


def test_unreplicated_fraction_by_lenth(case):
    table, expected = case("sonoluminescence")
    # A choice's column is +1 at its first value.
    space = {
        name: dt.Choice(ends[::-1]) if isinstance(ends[0], str) else dt.Real(*ends)
        for name, ends in expected["coding_low_high"].items()
    }
    with pytest.warns(dt.DoetuneWarning) as caught:
        fit = dt.fit(table, dt.Space(space), "intensity", model="3fi", **PLAIN)
    assert ["aliased" in str(caught[0].message), "zero" in str(caught[1].message)] == [True, True]
    letters = {name: letter for letter, name in expected["letters"].items()}

    def word(term):
        return "".join(letters[part.partition("[")[0]] for part in term.split(":"))

    names = {term: word(term) for term in fit.lenth.effects.index}
    check_lenth(fit.lenth, expected["effects"], expected["lenth"], names)
    close(fit.effects, [expected["effects"][word(term)] for term in fit.effects.index])
    close(fit.coefficients.estimate["Intercept"], expected["mean"])
    for lost, (kept,) in fit.aliased.items():
        assert word(lost) in expected["alias_chains"][word(kept)]
    automatic = dt.fit(table, dt.Space(space), "intensity")
    assert automatic.transform.power == 1
    assert re.search("effects that the model lacks: .*molarity:pH", automatic.summary())
    assert fit.lenth.effects.aliases["molarity:pH"].count(",") == 1


def test_half_fraction_with_centre_runs(case):
    table, expected = case("catapult")
    table["stop"] = table["stop"].replace(62, 62.5)
    space = dt.Space(ranges(expected["coding"]))
    for name in ("two_factor", "reduced", "linear_ln"):
        own, transform = expected["all_runs"][name], "log" if "ln" in name else "none"
        fit = dt.fit(
            table, space, "distance", model=own["terms"], transform=transform, reduce=False
        )
        check_model(fit, own)
    own = expected["factorial_runs_only"]
    check_lenth(dt.fit(table, space, "distance", **PLAIN).lenth, own["effects"], own["lenth"], {})


@pytest.mark.parametrize(
    ("name", "part", "transform"),
    [
        ("wool", "all_numeric", "log"),
        ("wool", "load_categorical", "log"),
        ("poisons", "balanced", -1),
        ("poisons", "unbalanced", -1),
    ],
)
def test_box_and_cox_data(case, name, part, transform):
    table, whole = case(name)
    expected, response = whole[part], whole["response"]
    table = table.drop([row - 1 for row in expected.get("dropped_rows_one_based", [])])
    space = ranges({factor: whole["coding"][factor] for factor in expected["numeric"]})
    space = dt.Space(space | {n: dt.Choice(own) for n, own in expected["categorical"].items()})

    def fit(**options):
        return dt.fit(table, space, response, **{"transform": transform} | options)

    for order, own in expected["box_cox"].items():
        found = fit(model=MODELS[order]).box_cox
        ours = [found.power, found.low, found.high, found.t_low, found.t_high]
        close(ours, [own["lambda"], *own["ci_95_likelihood_ratio"], *own["ci_95_t_based"]], 0, 1e-5)
    for key, scale in [("fit_summary_untransformed", "none"), ("fit_summary", transform)]:
        ours = fit(transform=scale).fit_summary
        for order, own in expected[key].items():
            figures = ("df_residual", "residual_sd", "r2", "adjusted_r2", "predicted_r2", "press")
            same_rows(ours, {MODELS[order]: own["sequential"] | {k: own[k] for k in figures}})
            close(ours.lack_of_fit_p[MODELS[order]], own["lack_of_fit"].get("p", np.nan))
    for order, own in expected["models"].items():
        check_model(whole_fit := fit(model=MODELS[order], reduce=False), own)
        check_diagnostics(whole_fit, own["diagnostics"])
        for row in own["predictions"]:
            natural = row["back_transformed"]
            theirs = [natural["median"], *natural["prediction_95"], *natural["confidence_95"]]
            close(whole_fit.predict(row["point"]).iloc[0, :5], theirs)
    for own in expected["backward_elimination"]:
        reduced = fit(model="quadratic", alpha=own["alpha"])
        assert list(reduced.removed) == [step["removed"] for step in own["steps"]]
        close(list(reduced.removed.values()), [step["p"] for step in own["steps"]])
        check_model(reduced, own["final"])
    automatic = fit(transform="auto")
    assert automatic.order == "linear"
    # The unbalanced data's likeliest power, -0.71, lies nearer to -0.5 than to -1.
    assert automatic.transform.power == (
        -0.5 if part == "unbalanced" else whole_fit.transform.power
    )


def check_diagnostics(fit, expected):
    ours = fit.diagnostics.rename(columns={"studentized": "internally_studentized"})
    for name in expected.keys() - {"order", "dfbetas"}:
        close(ours[name], expected[name])
    for name, values in expected["dfbetas"].items():
        close(fit.dfbetas[name], values)


@pytest.mark.parametrize("name", ["tire_tread", "tire_tread_original"])
def test_desirability_optima(case, name):
    table, expected = case(name)
    space = dt.Space(dict.fromkeys(["x1", "x2", "x3"], dt.Real(-1, 1)))
    fits, goals, own = [], {}, expected["desirability"]
    for response, model in expected["models"].items():
        fits.append(dt.fit(table, space, response, model=model["terms"], **PLAIN))
        check_model(fits[-1], model)
        spec = own["specs"][response]
        goals[response] = dt.Maximize(limit=spec["low"], ideal=spec["target"])
        if spec["goal"] == "target":
            goals[response] = dt.Target(spec["target"], limit=(spec["low"], spec["high"]))
    wide = {"bounds": dict.fromkeys(space, (-1.633, 1.633))}
    regions = {"cube_1": {}, "cube_1.633": wide, "sphere_radius_1.633": wide | {"radius": 1.633}}
    for region, theirs in own["global_optimum"].items():
        best = dt.optimize(fits, goals, **regions[region])
        close(list(best.settings.values()), theirs["x"], 0, 1e-3)
        close(best.desirability, theirs["D"], 0, 1e-5)
    theirs = own["at_published_point"]
    held = dt.optimize(fits, goals, fixed=dict(zip(space, theirs["x"], strict=True)))
    close(held.responses["fit"], list(theirs["responses"].values()))
    close(
        [*held.responses["desirability"], held.desirability], [*theirs["d"].values(), theirs["D"]]
    )


@pytest.mark.parametrize("coding", ["none", "data"])
@pytest.mark.parametrize("name", ["filip", "longley", "pontius", "wampler4"])
def test_nist_accuracy(case, name, coding):
    table, expected = case(f"strd_{name}")
    ends = {n: (-1, 1) if coding == "none" else (x.min(), x.max()) for n, x in table.items()}
    space = dt.Space(ranges({name: own for name, own in ends.items() if name != "y"}))
    fit = dt.fit(table, space, "y", model=list(expected["coefficients"]), **PLAIN)
    ours = fit.coefficients if coding == "none" else fit.natural_coefficients
    theirs = pd.DataFrame(expected["coefficients"]).T
    close(ours.loc[theirs.index, ["estimate", "se"]], theirs[["estimate", "se"]], atol=0)
    close([fit.residual_sd, fit.r2], [expected["residual_sd"], expected["r2"]], atol=0)


def test_second_papers_fit_summary_arithmetic(case):
    table, expected = case("ridge_kudenko_design")
    space = ranges(expected["coding"]) | {n: dt.Choice(v) for n, v in expected["levels"].items()}
    table["y"] = np.random.default_rng(1).normal(size=len(table))
    # The paper dropped 13 outliers.
    ours = dt.fit(table[13:], dt.Space(space), "y").fit_summary
    for response in ("cpu_time", "relative_error"):
        rows = expected["fit_summary_check"][response]
        assert list(ours["df"]) == [row["df"] for row in rows.values()]
        linear = rows.pop("linear")
        error = linear["ss"] / linear["df"] / linear["printed_F"] * ours.df_residual["linear"]
        for order, row in rows.items():
            error -= row["ss"]
            ratio = f_test(row["ss"], row["df"], error, ours.df_residual[MODELS[order]])[0]
            close(ratio, row["recomputed_F"])
