"""The coded arrays, held to their algebra."""

import subprocess
import sys
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from doetune.designs.blocking import confounded_blocks
from doetune.designs.fractions import Fraction, best_fraction, smallest_fraction
from doetune.designs.hadamard import (
    definitive,
    definitive_sizes,
    plackett_burman,
    plackett_burman_sizes,
)
from doetune.designs.second_order import box_behnken, composite, rotatable_alpha


def pairs(coded):
    first, second = np.triu_indices(coded.shape[1], k=1)
    return coded[:, first] * coded[:, second]


def assert_orthogonal(columns):
    """Orthogonal to each other and to the intercept, so also balanced."""
    full = np.c_[np.ones(len(columns)), columns]
    assert_array_equal(full.T @ full, len(full) * np.eye(full.shape[1]))


@pytest.mark.parametrize("seed", range(5))
def test_word_lengths_count_the_constant_products(seed):
    products = [column for column in range(32) if column.bit_count() > 1]
    generators = np.random.default_rng(seed).choice(products, 5, replace=False)
    fraction = Fraction(5, tuple(generators.tolist()))
    coded = fraction.matrix()
    words = Counter(
        length
        for length in range(1, 11)
        for word in combinations(range(10), length)
        if (coded[:, word].prod(axis=1) == 1).all()
    )
    assert fraction.word_lengths == words


@pytest.mark.parametrize("runs", [4, 8, 16, 32, 64, 128, 256, 512, 1024])
def test_fractions_are_orthogonal_and_of_resolution_iv_wherever_that_exists(runs):
    basic = runs.bit_length() - 1
    drawn = np.random.default_rng(runs).integers(basic, runs, 3).tolist()
    for factors in {*drawn, max(basic, 5 * runs // 16), runs // 2, runs // 2 + 1}:
        fraction = best_fraction(factors, runs)
        assert fraction.matrix().shape == (runs, factors)
        assert_orthogonal(fraction.matrix())
        assert fraction.reaches(4) == (factors <= runs // 2)


@pytest.mark.parametrize(
    ("factors", "runs"),
    [(5, 16), (6, 32), (8, 64), (11, 128), (17, 256), (23, 512), (33, 1024), (65, 4096)],
)
def test_resolution_v_takes_the_runs_of_the_best_known_codes(factors, runs):
    fraction = smallest_fraction(factors, 5)
    assert fraction.runs == runs
    if runs <= 1024:
        assert_orthogonal(np.c_[fraction.matrix(), pairs(fraction.matrix())])


def test_a_budget_of_runs_is_never_exceeded():
    assert [best_fraction(6, runs).runs for runs in (8, 15, 40, 1000)] == [8, 8, 32, 64]


def test_plackett_burman_designs_exist_and_are_orthogonal():
    sizes = plackett_burman_sizes(1)
    assert sizes[:22] == list(range(4, 92, 4))
    for runs in [size for size in sizes if size < 260] + [344, 1024]:
        coded = plackett_burman(runs - 1)
        assert coded.shape == (runs, runs - 1)
        assert_orthogonal(coded)


def test_twelve_runs_mix_each_interaction_into_other_main_effects_by_a_third():
    coded = plackett_burman(11)
    assert set(np.abs(coded.T @ pairs(coded)).ravel()) == {0, 4}


@pytest.mark.parametrize("runs", [size for size in definitive_sizes(1) if size <= 112])
def test_definitive_main_effects_are_clear_of_every_second_order_term(runs):
    factors = runs // 2
    coded = definitive(factors)
    assert_array_equal(coded.T @ coded, (runs - 2) * np.eye(factors))
    assert not (coded.T @ np.c_[np.ones(runs), coded**2, pairs(coded)]).any()
    assert ((coded == 0).sum(axis=0) == 2).all()


@pytest.mark.parametrize("factors", [2, 3, 5, 8])
def test_a_rotatable_composite_predicts_equally_well_all_round(factors):
    def quadratic(rows):
        return np.c_[np.ones(len(rows)), rows, pairs(rows), rows**2]

    core = smallest_fraction(factors, 5).matrix()
    columns = quadratic(composite(core, rotatable_alpha(len(core)), centre=3))
    points = np.random.default_rng(1).normal(size=(20, factors))
    points = quadratic(points / np.linalg.norm(points, axis=1, keepdims=True))
    variance = (points @ np.linalg.inv(columns.T @ columns) * points).sum(axis=1)
    assert_allclose(variance, variance[0])


@pytest.mark.parametrize(
    ("factors", "runs"),
    list(enumerate([12, 24, 40, 48, 56, 112, 120, 160, 176, 192, 208, 364], start=3)),
)
def test_box_behnken_lies_on_a_sphere_and_fits_a_quadratic(factors, runs):
    coded = box_behnken(factors, centre=1)
    assert len(coded) == runs + 1
    assert len(set((coded[:-1] ** 2).sum(axis=1))) == 1
    assert_array_equal(coded.T @ coded, (coded[:, 0] ** 2).sum() * np.eye(factors))
    columns = np.c_[np.ones(len(coded)), coded, pairs(coded), coded**2]
    assert np.linalg.matrix_rank(columns) == columns.shape[1]


@pytest.mark.parametrize(
    ("factors", "blocks", "lost"),
    [(3, 2, 0), (4, 4, 1), (5, 4, 0), (5, 8, 2), (6, 8, 0), (7, 16, 0)],
)
def test_blocks_confound_as_few_interactions_as_the_textbook_schemes(factors, blocks, lost):
    coded = Fraction(factors).matrix()
    labels = confounded_blocks(Fraction(factors), blocks, np.random.default_rng(1))
    marks = labels == np.arange(blocks)[:, None]
    assert (marks.sum(axis=1) == len(coded) // blocks).all()
    assert not (marks @ coded).any()
    assert (marks @ pairs(coded)).any(axis=0).sum() == lost


def test_the_arrays_load_without_pandas_or_numba():
    modules = "blocking, fractions, hadamard, second_order, space_filling"
    script = f"import sys; from doetune.designs import {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "numba"} & set(loaded)
