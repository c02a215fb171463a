"""The search for optimal designs, against known optima, brute force and other programs."""

import json
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import doetune as dt
from doetune.designs.exchange_algebra import Criterion, merit, update
from doetune.designs.optimal import min_run_res5, optimal_design
from doetune.errors import SpecError
from doetune.space.coding import code_configs, to_configs
from doetune.space.terms import polynomial


def cube(factors, forbidden=(), kind=dt.Real):
    return dt.Space({f"x{at}": kind(-1, 1) for at in range(factors)}, forbidden)


def search(model, runs, seed=1, **options):
    return optimal_design(model, runs, np.random.default_rng(seed), **options)


def information(model, coded):
    matrix = model.matrix(coded)
    return matrix.T @ matrix


def efficiency(model, coded):
    average = information(model, coded) / len(coded)
    return 100 * np.exp(np.linalg.slogdet(average)[1] / len(average))


def in_order(coded):
    return np.array(sorted(coded.round(2).tolist()))


def every_information(model, configs, runs):
    """X'X of every design that can be made of `configs`."""
    rows = model.matrix(code_configs(model.space, configs))
    designs = rows[np.array(list(combinations_with_replacement(range(len(rows)), runs)))]
    return designs.transpose(0, 2, 1) @ designs


@pytest.mark.parametrize("moments", [None, np.diag([1.0, 2, 3, 4, 5]) + 0.5])
def test_an_exchange_agrees_with_inverting_again(moments):
    before = np.random.default_rng(1).normal(size=(9, 5))
    after = np.vstack([[0.5, -2, 1, 0, 1.5], before[1:]])
    criterion = Criterion(np.eye(5) / 10, moments)
    inverses, variance = criterion.invert(before)
    old, new = inverses @ before[0], inverses @ after[0]
    forms = np.column_stack([old @ before[0], old @ after[0], new @ after[0]])
    gain = criterion.score(after) - criterion.score(before)
    assert_allclose(np.log(merit(forms, variance, 5)), gain)
    assert_allclose(update(inverses, forms, old, new, variance), criterion.invert(after)[1])
    assert_allclose(inverses, criterion.invert(after)[0])


@pytest.mark.parametrize(("factors", "name", "runs"), [(11, "linear", 12), (5, "2fi", 16)])
def test_an_orthogonal_design_is_found_where_there_is_one(factors, name, runs):
    model = polynomial(cube(factors), name)
    assert_array_equal(information(model, search(model, runs)), runs * np.eye(runs))


@pytest.mark.parametrize(
    ("name", "criterion", "expected"),
    [
        ("quadratic", "D", [-1] * 4 + [0] * 4 + [1] * 4),
        ("quadratic", "I", [-1] * 3 + [0] * 6 + [1] * 3),
        ("cubic", "D", [-1, -(5**-0.5), 5**-0.5, 1]),
    ],
)
def test_one_factor_gets_the_textbook_design(name, criterion, expected):
    coded = search(polynomial(cube(1), name), len(expected), criterion=criterion)
    assert_allclose(np.sort(coded[:, 0]), expected, atol=0.01)


def test_thousands_of_runs_approach_the_continuous_optimum():
    """The weights on the corners, edges and centre of a square are Kiefer's (1961)."""
    coded = search(polynomial(cube(2), "quadratic"), 2000)
    shares = [np.mean(np.count_nonzero(coded, axis=1) == count) for count in (2, 1, 0)]
    assert_allclose(shares, [0.583, 0.321, 0.096], atol=0.005)


@pytest.mark.parametrize(
    ("a", "b", "forbidden", "name", "runs"),
    [
        (dt.Int(1, 4), dt.Int(1, 3, log=True), [], "quadratic", 7),
        (dt.Int(0, 4), dt.Int(0, 3), ["a + 2 * b > 6"], "quadratic", 6),
        (dt.Int(1, 5, log=True), dt.Choice([0, 1, 2]), ["a > 3 and b == 0"], "2fi", 7),
        (dt.Choice([0, 1, 2]), dt.Int(0, 5, when="a != 0"), [], "quadratic", 7),
    ],
)
def test_small_discrete_designs_match_brute_force(a, b, forbidden, name, runs):
    model = polynomial(dt.Space({"a": a, "b": b}, forbidden), name)
    points = model.space.sample(1000, np.random.default_rng(0))
    configs = list({str(each): each for each in model.space.decode(points)}.values())
    coded = search(model, runs)
    assert all(config in configs for config in to_configs(model.space, coded))
    best = np.linalg.det(every_information(model, configs, runs)).max()
    assert_allclose(np.linalg.det(information(model, coded)), best)


def test_the_i_criterion_averages_over_the_allowed_region():
    model = polynomial(cube(2, ["x0 + x1 > 1"], dt.Int), "2fi")
    configs = [{"x0": a, "x1": b} for a, b in product([-1, 0, 1], repeat=2) if a + b <= 1]
    moments = information(model, code_configs(model.space, configs))
    every = every_information(model, configs, 7)
    least = np.einsum("dij,ij->d", np.linalg.inv(every[np.linalg.det(every) > 0.5]), moments).min()
    found = information(model, search(model, 7, criterion="I"))
    assert_allclose(np.trace(np.linalg.solve(found, moments)), least)


def test_a_triangle_with_slanted_sides_gets_its_corners_and_midpoints():
    """That is the D-optimal quadratic design on any simplex (Kiefer, 1961)."""
    model = polynomial(cube(2, ["x0 + 1.3 * x1 > -0.3", "x1 - 3 * x0 > 1.1"]), "quadratic")
    corners = np.array([[-0.7, -1], [1, -1], np.linalg.solve([[1, 1.3], [-3, 1]], [-0.3, 1.1])])
    known = np.vstack([corners, (corners + np.roll(corners, 1, axis=0)) / 2])
    ratio = efficiency(model, search(model, 6)) / efficiency(model, known)
    assert 0.99 < ratio < 1 + 1e-9


def test_a_disc_gets_a_pentagon_on_its_edge_and_the_centre():
    model = polynomial(cube(2, ["x0 * x0 + x1 * x1 > 1"]), "quadratic")
    coded = search(model, 6)
    assert_allclose(np.sort(np.hypot(*coded.T)), [0, 1, 1, 1, 1, 1], atol=1e-3)
    angles = np.radians(72 * np.arange(5))
    known = np.vstack([np.column_stack([np.cos(angles), np.sin(angles)]), [0, 0]])
    assert 0.99 < efficiency(model, coded) / efficiency(model, known) < 1 + 1e-9


def test_a_saturated_design_visits_every_pair_of_values():
    space = dt.Space({"a": dt.Choice(range(9)), "b": dt.Choice(range(12))})
    assert len(np.unique(search(polynomial(space, "2fi"), 108), axis=0)) == 108


def test_new_runs_complete_the_runs_already_made():
    full = np.array(list(product([-1.0, 1.0], repeat=3)))
    half = full.prod(axis=1) > 0
    added = search(polynomial(cube(3), "2fi"), 4, existing=full[half])
    assert_array_equal(in_order(added), full[~half])


@pytest.mark.parametrize("criterion", ["D", "I"])
def test_blocks_are_kept_apart_from_the_effects(criterion):
    model = polynomial(dt.Space({name: dt.Choice(["off", "on"]) for name in "abc"}), "2fi")
    blocks = np.array([5, 2, 2, 5, 5, 2, 5, 2])
    coded = search(model, 8, blocks=blocks, criterion=criterion)
    assert_array_equal(np.abs(coded.prod(axis=1) @ np.where(blocks == 5, 1, -1)), 8)


def test_the_seed_decides_the_design():
    model = polynomial(cube(4, ["x0 + x1 > 1"], dt.Int), "linear")
    first, again, other = (search(model, 9, seed) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("space", "name", "runs", "options", "message"),
    [
        (cube(9), "2fi", 45, {}, "9 factors need at least 46 runs"),
        (cube(3), "2fi", 8, {"blocks": np.arange(8) // 2}, "at least 10 runs .* in 4 blocks"),
        (cube(3), "2fi", 5, {"existing": np.ones((20, 3))}, "at least 6 more runs"),
        (cube(2, ["x0 != 0 and x1 != 0"], dt.Int), "quadratic", 20, {}, "tell x0:x1 from"),
        (cube(1, kind=dt.Int), ["x0", "x0^2", "x0^3"], 9, {}, r"tell x0\^3 from"),
        (cube(2, ["x0 > -2"]), "linear", 4, {}, "Loosen it"),
        (cube(60), "2fi", 2000, {}, "at most 1,300"),
        (cube(2), "linear", 10**9, {}, "at most 20,000 runs"),
    ],
)
def test_an_impossible_request_says_what_would_work(space, name, runs, options, message):
    with pytest.raises(SpecError, match=message):
        search(polynomial(space, name), runs, **options)


def test_designs_are_as_efficient_as_the_best_of_other_programs(reference):
    peers = pd.read_csv(reference / "design_peers.csv")
    best = peers.groupby(["model", "factors", "runs"]).d_efficiency.max()
    assert len(best)
    for (name, factors, runs), theirs in best.items():
        model = polynomial(cube(factors, kind=dt.Int), "2fi" if "two" in name else "quadratic")
        assert round(efficiency(model, search(model, runs)), 2) >= theirs, (name, factors)


@pytest.mark.parametrize(
    ("factors", "runs"), [(1, 2), (2, 4), (3, 8), (4, 12), (5, 16), (7, 30), (14, 106), (30, 466)]
)
def test_minimum_run_designs_are_balanced_and_of_resolution_five(factors, runs):
    coded = min_run_res5(factors, np.random.default_rng(factors))
    assert_array_equal(np.abs(coded), np.ones((runs, factors)))
    assert not coded.sum(axis=0).any()
    matrix = polynomial(cube(factors), "2fi").matrix(coded)
    assert np.linalg.matrix_rank(matrix) == matrix.shape[1]


def test_minimum_run_designs_are_as_efficient_as_the_reference(reference):
    expected = json.loads((reference / "min_run_res5" / "expected.json").read_text())
    examples = expected["balanced_examples"]["by_factors"]
    for (factors, example), seed in product(examples.items(), range(3)):
        coded = min_run_res5(int(factors), np.random.default_rng(seed))
        assert len(coded) == expected["runs_by_factors"][factors]
        found = efficiency(polynomial(cube(int(factors)), "2fi"), coded)
        assert found >= example["d_efficiency"] - 1e-9


def test_a_minimum_run_design_of_too_many_factors_is_refused():
    with pytest.raises(SpecError, match="1 to 50 factors, not 51"):
        min_run_res5(51, np.random.default_rng(1))
