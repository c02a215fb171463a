"""`design` as a user calls it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import doetune as dt
from doetune.designs.design import KINDS, design
from doetune.space.coding import code_configs


def cube(factors):
    return dt.Space({name: dt.Real(-1, 1) for name in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:factors]})


MIXED = dt.Space(
    {
        "temp": dt.Real(0.1, 1000, log=True),
        "tenure": dt.Int(5, 50),
        "depth": dt.Int(1, 4, log=True),
        "flag": dt.Int(0, 1),
        "rule": dt.Choice(["walk", "poly", "tabu"]),
        "noise": dt.Real(0.1, 0.7, when='rule == "walk"'),
        "fixed": dt.Choice([7]),
    }
)
FENCED = dt.Space(cube(3), forbidden=["A + B > 1.5"])


@pytest.mark.parametrize("kind", KINDS)
def test_each_default_design_is_legal_and_estimates_its_model(kind):
    made = design(MIXED, kind)
    table = made.table
    assert list(table) == list(made.coded) == list(MIXED)
    for name in "temp", "tenure", "depth", "flag", "noise":
        assert table[name].dropna().between(*MIXED[name].bounds).all()
    assert (table[["tenure", "depth", "flag", "fixed"]].dtypes == "int64").all()
    assert (table["noise"].notna() == (table["rule"] == "walk")).all()
    configs = [row.dropna().to_dict() for _, row in table.iterrows()]
    assert_allclose(made.coded, code_configs(MIXED, configs), atol=1e-11)
    columns = made.model.matrix(made.rows)
    assert np.linalg.matrix_rank(columns) == columns.shape[1]
    assert f"{len(table)} runs of 6 factors" in made.summary()


@pytest.mark.parametrize(
    ("kind", "runs"),
    [
        ("factorial", 64),
        ("fractional", 8),
        ("plackett-burman", 20),
        ("definitive", 17),
        ("min-run-res5", 16),
        ("ccd", 30),
        ("ccd", 44),
        ("box-behnken", 46),
        ("optimal", 23),
        ("space-filling", 7),
    ],
)
def test_runs_is_the_length_of_the_table(kind, runs):
    assert len(design(cube(5), kind, runs=runs).table) == runs


def test_the_seed_decides_the_order_and_not_the_runs():
    first, again, other = (design(cube(4), "ccd", seed=seed).table for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert sorted(first.to_numpy().tolist()) == sorted(other.to_numpy().tolist())
    standard = design(cube(2), "factorial", centre=1, randomize=False).table
    assert standard.to_numpy().tolist() == [[-1, -1], [1, -1], [-1, 1], [1, 1], [0, 0]]


def test_levels_are_even_on_their_own_scale_and_distinct():
    space = dt.Space({"x": dt.Real(0.1, 10, log=True), "n": dt.Int(1, 6, log=True)})
    table = design(space, "factorial", levels={"x": 3, "n": 9}).table
    assert sorted(set(table["x"])) == [0.1, 1, 10]
    assert table["n"].value_counts().to_dict() == dict.fromkeys(range(1, 7), 3)
    assert len(design(space, "factorial", model="quadratic")) == 9


def test_values_keep_their_types_beside_inactive_cells():
    space = dt.Space({"c": dt.Choice([1, 2.5, None]), "n": dt.Int(1, 9, when="c == 1")})
    table = design(space, "factorial", randomize=False).table
    assert [repr(value) for value in table["c"]] == ["1", "1", "2.5", "None"]
    assert table["n"].tolist() == [1, 9, pd.NA, pd.NA]


def test_a_fraction_grows_to_the_resolution_or_the_model():
    sizes = [len(design(cube(7), "fractional", resolution=each)) for each in (3, None, 5, 8)]
    assert sizes == [8, 16, 64, 128]
    assert len(design(cube(7), "fractional", model="linear")) == 8
    assert len(design(cube(6), "fractional", model="2fi")) == 32
    made = design(cube(9), "fractional", runs=32)
    assert design(cube(9), "fractional", generators=made.generators).table.equals(made.table)
    for text in made.generators:
        assert (made.coded[text.replace(" = ", ":").split(":")].prod(axis=1) == 1).all()


def test_centre_runs_keep_two_valued_factors_balanced():
    space = dt.Space({**cube(2), "c": dt.Choice(["a", "b"]), "n": dt.Int(0, 1)})
    for kind, centre in ("fractional", 4), ("definitive", None):
        coded = design(space, kind, centre=centre).coded
        assert not coded.sum().any()
        assert (coded[["c", "n"]].abs() == 1).all(axis=None)
        assert ((coded["A"] == 0) & (coded["B"] == 0)).sum() == (centre or 2)


def test_axial_runs_leave_a_range_only_within_limits_or_on_request():
    space = dt.Space(
        {
            "wide": dt.Real(-1, 1, limits=(-9, 9)),
            "near": dt.Real(0.5, 0.9, limits=(1 / 3, 2)),
            "none": dt.Real(-1, 1),
            "whole": dt.Int(2, 6, limits=(1, 99)),
        }
    )
    assert design(space, "ccd").table.min().tolist() == [-2, pytest.approx(1 / 3), -1, 1]
    assert design(space, "ccd").table["near"].min() >= 1 / 3
    assert design(space, "ccd", axial="circumscribed").table["none"].max() == 2
    assert_allclose(design(space, "ccd", alpha=1.5).coded.max(), 1.5)
    assert_allclose(design(space, "ccd", axial="face-centred").coded.max(), 1)
    with pytest.raises(dt.SpecError, match=r"'whole' beyond its limits.*at most 1\.5,"):
        design(space, "ccd", alpha=1.6)


def test_an_inscribed_design_keeps_small_integers_off_their_centre():
    made = design(dt.Space({**cube(3), "n": dt.Int(1, 3)}), "ccd", axial="inscribed", alpha=2.5)
    assert sorted(set(made.table["A"])) == [-1, -0.4, 0, 0.4, 1]
    assert made.table["n"].value_counts().to_dict() == {1: 9, 2: 10, 3: 9}


@pytest.mark.parametrize(
    ("core", "most"),
    [("factorial", 128), ("fractional", 64), ("min-run-res5", 30), ("plackett-burman", 28)],
)
def test_a_composite_fits_a_quadratic_on_any_core(core, most):
    made = design(cube(7), "ccd", core=core)
    assert (made.coded.abs() == 1).all(axis=1).sum() == len(made) - 14 - 4 <= most
    assert np.linalg.matrix_rank(made.model.matrix(made.rows)) == 36


@pytest.mark.parametrize("kind", ["factorial", "optimal", "space-filling"])
def test_forbidden_combinations_are_left_out(kind):
    table = design(FENCED, kind).table
    assert (table["A"] + table["B"]).max() <= 1.5


@pytest.mark.parametrize(
    ("factors", "kind", "options"),
    [
        (3, "factorial", {"blocks": 2}),
        (3, "factorial", {"blocks": 3, "replicates": 3, "centre": 3}),
        (4, "factorial", {"blocks": 4, "replicates": 2}),
        (3, "factorial", {"blocks": 3, "levels": 3}),
        (6, "fractional", {"blocks": 2, "runs": 32, "model": "2fi"}),
        (6, "plackett-burman", {"blocks": 2, "runs": 12}),
        (4, "box-behnken", {"blocks": 3}),
        (2, "ccd", {"blocks": 2, "alpha": "rotatable"}),
    ],
)
def test_blocks_are_equal_contiguous_and_orthogonal_to_the_model(factors, kind, options):
    made = design(cube(factors), kind, **options)
    blocks, count = made.table["block"], options["blocks"]
    assert blocks.tolist() == np.repeat(np.arange(count) + 1, len(made) // count).tolist()
    means = pd.DataFrame(made.model.matrix(made.rows)).groupby(blocks).mean()
    assert_allclose(means - means.mean(), 0, atol=1e-12)
    assert made.quality().residual_df == len(made) - len(made.model.columns) - (count - 1)


def test_an_interaction_lost_to_blocks_is_named():
    aliases = design(cube(3), "factorial", blocks=2).aliases("3fi")
    assert aliases[["term", "alias"]].to_numpy().tolist() == [["block[1]", "A:B:C"]]


def test_a_space_filling_design_has_a_run_in_every_stratum():
    coded = design(cube(4), "space-filling", runs=20).coded
    strata = np.floor((np.sort(coded, axis=0) + 1) * 10)
    assert (strata == np.arange(20)[:, None]).all()


def test_runs_are_added_where_the_existing_ones_are_missing():
    half = design(cube(3), "fractional", runs=4).table.assign(cost=1.0)
    made = design(cube(3), "optimal", model="2fi", runs=4, existing=half)
    assert (made.table.prod(axis=1) == -1).all()
    assert made.efficiency().d == pytest.approx(100)
    assert "added to 4 runs" in made.summary()


def test_efficiency_of_a_factorial_is_the_textbook_one():
    efficiency = design(cube(3), "factorial", model="linear").efficiency()
    assert (efficiency.d, efficiency.a) == pytest.approx((100, 100))
    assert efficiency.variance == pytest.approx((1 + 3 / 3) / 8, rel=0.02)


def test_power_of_choices_is_that_of_a_balanced_anova():
    """Two means apart by d, the rest halfway: the noncentrality is n d^2 / 2 for n runs a mean."""
    space = dt.Space({"a": dt.Choice([1, 2, 3]), "b": dt.Choice([1, 2, 3, 4])})
    power = design(space, "factorial", replicates=2).power(1.5, alpha=0.1)
    for term, df, shift in ("a", 2, 8 / 2), ("b", 3, 6 / 2), ("a:b", 6, 2 * 4 / 4):
        expected = stats.ncf.sf(stats.f.isf(0.1, df, 12), df, 12, shift * 1.5**2)
        assert power[term] == pytest.approx(expected)


def test_what_a_design_cannot_test_is_said():
    made = design(cube(4), "fractional", runs=8)
    assert "A:B = C:D" in made.summary()
    with pytest.raises(dt.SpecError, match="cannot estimate B:C, B:D, C:D"):
        made.power(1, "2fi")
    with pytest.raises(dt.SpecError, match="no degree of freedom"):
        design(cube(7), "plackett-burman").power(1)
    with pytest.raises(dt.SpecError, match="effect_size must be positive"):
        made.power(0)


CHOICES = dt.Space({"a": dt.Choice([1, 2, 3]), "b": dt.Choice([1, 2, 3])})


@pytest.mark.parametrize(
    ("space", "kind", "options", "message"),
    [
        (cube(9), "min-run-res5", {"runs": 40}, "9 factors need at least 46 runs"),
        (cube(9), "fractional", {"runs": 24}, "can have 16 or 32 runs"),
        (cube(9), "fractional", {"runs": 64, "resolution": 5}, "at least 128 runs"),
        (cube(9), "fractional", {"runs": 16, "model": "2fi"}, "at least 46 runs"),
        (cube(3), "fractional", {"runs": 16}, "at most 8 runs.*replicates"),
        (cube(4), "fractional", {"generators": ["D = A"]}, "two or more of: A, B, C"),
        (cube(4), "fractional", {"generators": ["ABC"]}, "must read like"),
        (cube(26), "fractional", {"resolution": 9}, "at most 4,096 runs"),
        (cube(9), "plackett-burman", {"runs": 14}, "12 or 16 runs"),
        (cube(9), "ccd", {"runs": 50}, "at least 65 runs"),
        (cube(26), "factorial", {}, "limit is 100,000"),
        (cube(26), "ccd", {"core": "factorial", "runs": 99}, "at least 67,108,917 runs"),
        (cube(3), "space-filling", {"runs": 10**9}, "limit is 100,000"),
        (cube(20), "space-filling", {"runs": 60_000}, "at most 50,000 runs"),
        (cube(2), "box-behnken", {}, 'Use kind="ccd"'),
        (cube(3), "box-behnken", {"centre": 0}, "needs a centre run"),
        (cube(3), "factorial", {"alpha": 2}, 'alpha goes with kind="ccd"'),
        (cube(3), "factorial", {"levels": {"a": 3}}, "Did you mean 'A'"),
        (cube(3), "factorial", {"replicates": 0}, "at least 1"),
        (cube(3), "factorial", {"blocks": 8}, "fewer blocks"),
        (cube(3), "factorial", {"model": []}, "no terms"),
        (cube(3), "boxbehnken", {}, "Did you mean 'box-behnken'"),
        (cube(3), "ccd", {"axial": "face-centred", "alpha": 2}, "has alpha 1"),
        (cube(3), "ccd", {"core": "factorial", "resolution": 4}, "resolution goes with"),
        (cube(3), "optimal", {"criterion": "E"}, '"D" or "I"'),
        (cube(2), "optimal", {"existing": [{"A": 1}]}, "existing: There is no column 'B'"),
        (cube(1), "optimal", {"existing": [{"A": "x"}]}, "Row 0, column 'A': 'x' is not a number"),
        (FENCED, "ccd", {}, 'would be forbidden.*kind="optimal"'),
        (CHOICES, "ccd", {}, 'Use kind="factorial"'),
        (CHOICES, "fractional", {}, 'use kind="factorial"'),
        (CHOICES, "factorial", {"centre": 1}, "Centre runs need a numeric factor"),
        (dt.Space({"block": dt.Real(0, 1)}), "factorial", {"blocks": 2}, "Rename"),
        (dt.Space({"a": dt.Choice([1])}), "factorial", {}, "only one value"),
    ],
)
def test_an_impossible_request_says_what_would_work(space, kind, options, message):
    with pytest.raises(dt.SpecError, match=message):
        design(space, kind, **options)
