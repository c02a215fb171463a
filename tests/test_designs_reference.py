"""Designs against answers that were computed independently."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import doetune as dt
from doetune.designs.design import design
from doetune.designs.fractions import best_fraction
from doetune.designs.quality import Quality
from doetune.designs.two_level_kinds import min_run_size
from doetune.space.cells import coded_rows
from doetune.space.terms import polynomial


@pytest.fixture
def case(reference):
    def read(name):
        expected = json.loads((reference / name / "expected.json").read_text())
        return pd.read_csv(reference / name / "data.csv"), expected

    return read


def cube(names):
    return dt.Space({name: dt.Real(-1, 1) for name in names})


@pytest.mark.parametrize(
    ("name", "factors", "kind", "options"),
    [
        ("factorial_2x3_two_replicates", "ABC", "factorial", {"replicates": 2}),
        ("half_fraction_5_linear", "ABCDE", "fractional", {"runs": 16}),
        ("ccd3_rotatable", "ABC", "ccd", {"alpha": "rotatable", "centre": 6}),
        ("ccd3_face_centred", "ABC", "ccd", {"runs": 20}),
        ("box_behnken3", "ABC", "box-behnken", {"centre": 5}),
    ],
)
def test_power_and_inflation_match_r(case, name, factors, kind, options):
    """Both the reference's own matrix and our design of that kind give R's numbers."""
    table, expected = case("power")
    expected = expected["designs"][name]
    terms, space = expected["terms"], cube(factors)
    given = table.loc[table["design"] == name, list(factors)].to_numpy(dtype=float)
    ours = design(space, kind, **options).quality(list(terms))
    for quality in Quality(polynomial(space, list(terms)), given), ours:
        assert len(quality.coded) == expected["runs"]
        assert quality.residual_df == expected["df_residual"]
        errors = [each["se_over_sigma"] for each in terms.values()]
        assert_allclose(quality.standard_errors()[list(terms)], errors, rtol=1e-8)
        inflation = [each["vif"] for each in terms.values()]
        assert_allclose(quality.vif()[list(terms)], inflation, rtol=1e-8)
        for size in "0.5", "1", "2":
            power = [each["power_by_effect_size"][size] for each in terms.values()]
            assert_allclose(quality.power(float(size))[list(terms)], power, rtol=1e-8)


def test_every_fraction_has_the_catalogue_word_lengths(case):
    designs = case("minimum_aberration")[1]["designs"]
    assert len(designs) > 200
    for each in designs:
        fraction = best_fraction(each["factors"], each["runs"])
        assert fraction.matrix().shape == (each["runs"], each["factors"])
        pattern = [fraction.word_lengths.get(length, 0) for length in range(3, 9)]
        assert (pattern, fraction.resolution) == (each["wlp_A3_to_A8"], each["resolution"]), each


def test_minimum_run_designs_have_the_sizes_of_the_rule(case):
    table, expected = case("min_run_res5")
    assert [min_run_size(factors) for factors in table["factors"]] == table["runs"].tolist()
    for factors, example in expected["balanced_examples"]["by_factors"].items():
        space = cube("ABCDEFGHI"[: int(factors)])
        rows = np.array([[1.0 if sign == "+" else -1 for sign in run] for run in example["design"]])
        theirs = Quality(polynomial(space, "2fi"), rows)
        assert theirs.efficiency().d == pytest.approx(example["d_efficiency"], rel=1e-8)
        assert theirs.vif().max() == pytest.approx(example["max_vif"], rel=1e-8)
        ours = design(space, "min-run-res5")
        assert len(ours) == example["runs"]
        assert not ours.coded.sum().any()
        assert ours.efficiency().d > example["d_efficiency"] - 1e-6


def test_sonoluminescence_has_the_handbook_runs_and_aliases(case):
    table, expected = case("sonoluminescence")
    generators = [f"{text[0]} = {':'.join(text[2:])}" for text in expected["generators"]]
    space = cube("ABCDEFG")
    ours = design(space, "fractional", generators=generators, randomize=False)
    for letter, name in expected["letters"].items():
        high = expected["coding_low_high"][name][1]
        assert (ours.coded[letter] == 1).tolist() == (table[name] == high).tolist()
    assert ours.generators == generators
    assert ours.resolution == expected["resolution"]
    pattern = [ours.word_lengths.get(length, 0) for length in range(1, 8)]
    assert pattern == expected["word_length_pattern_A1_to_A7"]
    aliases = ours.aliases(among="factorial").replace(":", "", regex=True)
    assert (aliases["weight"] == 1).all()
    chains = {term: [term, *own["alias"]] for term, own in aliases.groupby("term")}
    assert chains.pop("Intercept")[1:] == expected["defining_words"]
    assert chains == expected["alias_chains"]


def ant_colony_space(expected):
    ranges = {
        name: (dt.Int if name in ("alpha", "beta") else dt.Real)(*bounds)
        for name, bounds in expected["coding"].items()
    }
    return dt.Space(ranges | {name: dt.Choice(own) for name, own in expected["levels"].items()})


def test_ridge_and_kudenko_design_comes_from_one_call(case):
    table, expected = case("ridge_kudenko_design")
    space = ant_colony_space(expected)
    ours = design(space, "ccd", core="min-run-res5", alpha=1.5, replicates=3, centre=3)
    assert len(ours) == expected["run_count"]["total"]
    assert len(ours.model.columns) == expected["model_terms"]["total"]
    assert ours.table.groupby(list(expected["levels"])).size().tolist() == [195] * 8
    for name, levels in expected["axial_levels"].items():
        assert [ours.table[name].min(), ours.table[name].max()] == levels
        assert ours.table[name].value_counts().to_dict() == table[name].value_counts().to_dict()
    pairs = ours.table[["size", "stdev"]].drop_duplicates()
    assert len(pairs) == expected["distinct_size_stdev_pairs"]
    assert ours.power(0.25)[list(space)].min() > 0.74
    rotatable = design(space, "ccd", core="min-run-res5", alpha="rotatable")
    assert rotatable.coded["q0"].max() == pytest.approx(expected["rotatable_axial_distance"])


def test_power_of_the_ridge_and_kudenko_table(case):
    table, expected = case("ridge_kudenko_design")
    space = ant_colony_space(expected)
    power = Quality(polynomial(space, "quadratic"), coded_rows(space, table)).power(0.25)
    for group, pattern in {"main_effects": r"\w+", "two_factor": ".*:.*", "squares": ".*2"}.items():
        own = power[power.index.str.fullmatch(pattern)]
        assert_allclose([own.min(), own.max()], expected["power"][group], rtol=1e-8)
