"""The statistics, against SciPy, algebra and planted truths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import doetune as dt
from doetune.designs.space_filling import screening_design, sliced_hypercube
from doetune.objective import Objective
from doetune.study.validation import Pairs, measure_gain
from doetune.surfaces import gaussian_process as gp
from doetune.surfaces.hazard import fit_hazard
from doetune.surfaces.intervals import mean_interval
from doetune.surfaces.pooled import Observations
from doetune.surfaces.scores import normal_scores
from doetune.surfaces.screening import screen
from doetune.surfaces.warp import Warp

SPACE = dt.Space({name: dt.Real(0, 1) for name in "abc"} | {"rule": dt.Choice([*"xyz"])})


@pytest.mark.parametrize("seed", range(5))
def test_hypercube_and_each_of_its_blocks_fill_every_stratum(seed):
    design = sliced_hypercube(48, 7, 6, np.random.default_rng(seed))
    for rows in [design, *(design[block::6] for block in range(6))]:
        strata = np.sort((rows * len(rows)).astype(int), axis=0)
        assert (np.arange(len(rows)) == strata.T).all()


def test_normal_scores_match_scipy_with_ties():
    values = np.array([3.0, 1, 3, 9, -2, 3, np.inf])
    assert_allclose(normal_scores(values), stats.norm.ppf(stats.rankdata(values) / 8))


def test_interval_is_students_for_a_few_symmetric_values():
    values = np.array([1.0, 2, 4, 6, 7])
    assert_allclose(mean_interval(values), stats.ttest_1samp(values, 0).confidence_interval())


def test_interval_ends_where_the_exact_sign_flip_test_rejects():
    values = np.array([0.3, 1.1, 1.7, 2.9, 3.4, 4.3, 6.1, 8.7, 15.2])
    low, _ = mean_interval(values)

    def p(shift):
        test = {"permutation_type": "samples", "alternative": "greater"}
        return stats.permutation_test([values - shift], np.mean, **test).pvalue

    assert p(low - 1e-9) <= 0.025 < p(low + 1e-9)


def test_interval_covers_a_skewed_mean_where_students_does_not():
    samples = np.random.default_rng(1).lognormal(0, 1.2, (500, 30))
    truth = np.exp(1.2**2 / 2)
    ours = np.array([mean_interval(sample) for sample in samples]).T
    plain = stats.ttest_1samp(samples, 0, axis=1).confidence_interval()
    covered = [((low < truth) & (truth < high)).mean() for low, high in (ours, plain)]
    assert covered[1] < 0.88 < 0.9 < covered[0]


def gain(instances, default, tuned, aggregate="mean", unseen=False):
    none = np.zeros(len(instances))
    pairs = Pairs(np.array(instances), np.array(default, float), np.array(tuned, float), none, none)
    return measure_gain(pairs, Objective("cost", aggregate=aggregate), unseen)


def test_gain_weighs_instances_equally_whatever_their_number_of_pairs():
    found = gain([0, 0, 0, 1], [10, 12, 14, 100], [9, 9, 9, 50])
    assert (found.estimate, found.default, found.tuned) == pytest.approx((26.5, 56, 29.5))


def test_relative_and_median_gains_are_in_their_own_units():
    default = np.geomspace(1, 1e6, 7)
    assert gain(range(7), default, 0.8 * default, "relative").estimate == pytest.approx(0.2)
    assert gain(range(7), default, 0.8 * default, "median").estimate == pytest.approx(200)


def test_one_disaster_outweighs_small_relative_gains():
    assert gain(range(20), [1] * 20, [0.8] * 19 + [100], "relative").estimate < -0.2


@pytest.mark.parametrize("aggregate", ["mean", "relative", "median"])
def test_identical_repeats_add_no_evidence(aggregate):
    once = [range(7), [5, 7, 9, 4, 8, 6, 3], [4, 5, 10, 3, 8, 4, 4]]
    single, repeated = gain(*once, aggregate), gain(*(list(c) * 10 for c in once), aggregate)
    assert (repeated.low, repeated.high) == pytest.approx((single.low, single.high))
    assert not repeated.significant


def process(seed=0):
    rng = np.random.default_rng(seed)
    features = gp.embed(SPACE, SPACE.sample(25, rng))
    layout = gp.Layout(features, np.arange(25) % 3, np.array([0, 1, 3.0]))
    return layout, gp.prior(4)[0] + rng.normal(0, 0.5, 13), rng.normal(size=25)


def test_likelihood_and_its_gradient_match_scipy():
    layout, theta, scores = process()
    fitted = gp.ExactProcess(layout, theta)
    value, gradient = fitted.loss(scores)
    density = stats.multivariate_normal(cov=np.linalg.inv(fitted.precision)).logpdf(scores)
    assert value == pytest.approx(-density - 25 / 2 * np.log(2 * np.pi))
    numeric = optimize.approx_fprime(theta, lambda t: gp.ExactProcess(layout, t).loss(scores)[0])
    assert_allclose(gradient, numeric, atol=1e-4)


def test_leaving_one_out_matches_a_fit_without_it():
    layout, theta, scores = process()
    expected, _, offset = gp.ExactProcess(layout, theta).leave_one_out(scores)
    without = gp.ExactProcess(layout.take(np.arange(1, 25)), theta)
    surface = without.posterior(scores[1:], np.array([1.0, 0, 0]))
    assert surface.mean(layout.features)[0] == pytest.approx(expected[0] - offset[0])


def test_warp_straightens_what_ranks_bend():
    x = np.random.default_rng(0).beta(0.3, 0.3, 200)
    costs = 10 * x + np.random.default_rng(1).normal(0, 0.3, 200)
    precision = np.linalg.inv(100 * np.outer(x, x) + 100 + 0.09 * np.eye(200))
    warped, _ = Warp(normal_scores(costs)).fit(precision)
    assert np.corrcoef(normal_scores(costs), costs)[0, 1] < 0.95
    assert np.corrcoef(warped, costs)[0, 1] > 0.985


def test_hazard_blames_the_right_parameter_or_none():
    rng = np.random.default_rng(0)
    points = SPACE.sample(1000, rng)
    risky = fit_hazard(SPACE, points, 50.0 * (rng.random(1000) < 0.2 * points[:, 1]))
    ends = np.array([[0.5, 0.02, 0.5, 0.5], [0.5, 0.98, 0.5, 0.5]])
    assert np.diff(risky.excess(ends))[0] == pytest.approx(50 * 0.2 * 0.96, rel=0.35)
    evens = [fit_hazard(SPACE, points, 50.0 * (rng.random(1000) < 0.1)) for _ in range(20)]
    assert np.mean([np.ptp(even.excess(points)) for even in evens]) < 0.5


def screened(truth, seed, space=SPACE):
    rng = np.random.default_rng(seed)
    points, instances = screening_design(space, 64, 8, rng), np.arange(64) % 8
    costs = 3.0**instances * (20 + truth(*points.T) + rng.standard_t(3, 64) / 3**0.5)
    return screen(
        space, Observations(points, instances, costs, np.zeros(64, bool), np.full(64, np.nan))
    )


@pytest.mark.parametrize(
    "truth",
    [
        lambda a, b, c, rule: 2 * a,
        lambda a, b, c, rule: 8 * (a - 0.5) ** 2,
        lambda a, b, c, rule: 8 * (a - 0.5) * (b - 0.5),
        lambda a, b, c, rule: 2 * a + 30 * b**2,
        lambda a, b, c, rule: 6 * (a - 0.5) * ((rule < 1 / 3) - 1 / 3),
    ],
    ids=["slope", "curvature", "interaction", "beside a giant", "interaction with a choice"],
)
def test_screening_finds_an_effect_of_any_shape_and_clears_the_idle(truth):
    results = [screened(truth, seed) for seed in range(40)]
    assert np.mean([each["a"].p < 0.05 for each in results]) >= 0.85
    assert np.mean([each["c"].p < 0.05 for each in results]) <= 0.125


def test_importance_is_the_share_of_variance():
    results = [screened(lambda a, b, c, rule: 20 * a + 10 * b, seed) for seed in range(10)]
    shares = [np.mean([each[name].importance for each in results]) for name in "abc"]
    variances = np.array([400 / 12, 100 / 12, 0])
    assert shares == pytest.approx(variances / (variances.sum() + 1), abs=0.04)


def test_idle_child_of_an_active_parent_is_cleared():
    space = dt.Space({"on": dt.Choice([False, True]), "child": dt.Real(0, 1, when="on")})
    results = [screened(lambda on, child: 20 * on, seed, space) for seed in range(40)]
    assert all(each["on"].p < 0.001 for each in results)
    assert np.mean([each["child"].p < 0.05 for each in results]) <= 0.125


def test_a_few_equal_differences_support_no_interval():
    assert mean_interval(np.ones(4)) == (-np.inf, np.inf)
    assert mean_interval(np.ones(6)) == (1, 1)


def test_process_survives_the_extremes_of_its_hyperparameters():
    space = dt.Space({f"x{at}": dt.Real(0, 1) for at in range(4)})
    rng = np.random.default_rng(1)
    points = np.clip(0.9 + 1e-7 * rng.standard_normal((200, 4)), 0, 1)
    layout = gp.Layout(gp.embed(space, points), np.arange(200) % 5, np.zeros(5))
    theta = np.array([-9.0] * 8 + [6, -9, 6, 6, 6])
    value, gradient = gp.ExactProcess(layout, theta).loss(rng.standard_normal(200))
    assert np.isfinite([value, *gradient]).all()
