"""Ant Colony System, its instances and its demo."""

import json
import random

import numpy as np
import pytest
from numba import njit
from scipy import stats

import doetune as dt
from doetune.problems import acs_demo, trails
from doetune.problems.acs import AntColonySystem
from doetune.problems.tsp import Tsp, generate_lognormal_tsp, generate_tsp
from doetune.problems.tsplib import read_tsp

SETTINGS = {
    "alpha": 1,
    "beta": 3,
    "ants": 25,
    "nn_ants": 25,
    "q0": 0.8,
    "rho": 0.2,
    "rho_local": 0.2,
    "construction": "parallel",
    "placement": "random",
    "update": "best_so_far",
}


def textbook(costs, rng, stagnation, *, alpha, beta, ants, nn_ants, q0, rho, rho_local, **ways):
    """Section 2.2 of the paper, written plainly. Gives the best length."""
    size = len(costs)
    ants, listed = round(size * ants / 100), round(size * nn_ants / 100)
    rows = costs.tolist()
    near = [sorted(set(range(size)) - {i}, key=rows[i].__getitem__) for i in range(size)]

    def length(tour):
        return sum(rows[tour[at - 1]][city] for at, city in enumerate(tour))

    def move(a, b, rate, level):
        tau[a][b] = tau[b][a] = (1 - rate) * tau[a][b] + rate * level

    greedy = [0]
    while len(greedy) < size:
        greedy.append(next(city for city in near[greedy[-1]] if city not in greedy))
    tau0 = 1 / (size * length(greedy))
    tau, best, stale = [[tau0] * size for _ in rows], None, 0
    turns = [(ant, step) for ant in range(ants) for step in range(size)]
    if ways["construction"] == "parallel":
        turns.sort(key=lambda turn: turn[1])
    while stale < stagnation:
        start = rng.randrange(size)
        same = ways["placement"] == "same"
        tours = [[start if same else rng.randrange(size)] for _ in range(ants)]
        for ant, step in turns:
            tour, i = tours[ant], tours[ant][-1]
            j = tour[0]
            if step < size - 1:
                free = [j for j in near[i][:listed] if j not in tour]
                free = free or [j for j in near[i] if j not in tour]
                weights = [tau[i][j] ** alpha / (rows[i][j] + 0.1) ** beta for j in free]
                heaviest = free[weights.index(max(weights))]
                tour.append(j := heaviest if rng.random() < q0 else rng.choices(free, weights)[0])
            move(i, j, rho_local, tau0)
        tour, stale = min(tours, key=length), stale + 1
        if best is None or length(tour) < length(best):
            best, stale = tour, 0
        tour = best if ways["update"] == "best_so_far" else tour
        level = 1 / length(tour)
        for at, city in enumerate(tour):
            move(tour[at - 1], city, rho, level)
    return length(best)


@pytest.mark.parametrize(
    "change",
    [
        {"construction": "parallel", "placement": "random", "update": "best_so_far"},
        {"construction": "sequential", "placement": "same", "update": "best_of_iteration"},
    ],
)
def test_lengths_are_distributed_as_those_of_the_textbook_algorithm(change):
    instance = generate_lognormal_tsp(20, 50, seed=1)
    settings = SETTINGS | {"alpha": 2, "beta": 1, "q0": 0.2, "rho": 0.5, "rho_local": 0.4} | change
    search, rng = AntColonySystem(instance), random.Random(1)
    ours = [search.solve(**settings, seed=seed, stagnation=6).length for seed in range(600)]
    theirs = [textbook(instance.distances(), rng, 6, **settings) for _ in range(150)]
    assert stats.ks_2samp(ours, theirs).pvalue > 0.01


@njit
def choices(t, state, city, marked, unvisited, q0, count):
    trails.update(t, city, marked, 0.5, 9.0)
    trails.update(t, marked, city, 0.25, 1.0)
    chosen = np.empty(count, np.int64)
    for at in range(count):
        if at % 256 == 0:
            trails.renew_noise(t, state, 0, t.silence)
        key = trails.choose(t, city, unvisited, 0, q0, trails.random_bits(state))
        chosen[at] = key & (t.flag - 1)
    return chosen


@pytest.mark.parametrize("size", [40, 600])
@pytest.mark.parametrize("candidates_left", [True, False])
def test_choices_follow_the_decision_rule(size, candidates_left):
    """600 cities span two pages of bits. Without candidates, all unvisited cities compete."""
    costs, city, alpha, beta, q0 = generate_lognormal_tsp(size, 30, 1).distances(), 7, 2, 3, 0.3
    near = np.where(np.eye(size), np.inf, costs).argsort(axis=1)[:, :-1]
    t = trails.fresh_trails(costs, near[:, :20], alpha, beta, most=10)
    free = np.concatenate([near[city, 1:20:2] if candidates_left else [], near[city, 20::3]])
    free = free.astype(int)
    rivals = free[:10] if candidates_left else free
    pheromone = np.where(rivals == rivals[3], 0.75 * (0.5 + 0.5 * 9) + 0.25, 1)
    weights = pheromone**alpha / (costs[city, rivals] + 0.1) ** beta
    chances = (1 - q0) * weights / weights.sum() + q0 * (weights == weights.max())
    unvisited = np.packbits(np.isin(range(1024), free), bitorder="little").view(np.int32)
    chosen = choices(t, np.ones(1, np.uint64), city, rivals[3], unvisited, q0, 40_000)
    assert set(chosen) <= set(rivals)
    counts = np.bincount(chosen, minlength=size)[rivals]
    assert stats.chisquare(counts, chances * len(chosen)).pvalue > 0.001


@pytest.mark.parametrize("size", [3, 4, 33, 512, 513])
@pytest.mark.parametrize("construction", ["parallel", "sequential"])
def test_outcome_is_a_tour_of_the_stated_length(size, construction):
    instance = generate_tsp(size, seed=1)
    settings = SETTINGS | {"alpha": 13, "beta": 13, "ants": 2, "construction": construction}
    outcome = AntColonySystem(instance).solve(**settings, seed=1, stagnation=5)
    assert sorted(outcome.tour) == list(range(size))
    assert outcome.length == instance.tour_length(outcome.tour)


def test_search_stops_after_250_iterations_without_improvement():
    """Where all cities coincide, only the first iteration improves."""
    outcome = AntColonySystem(Tsp("dot", "EUC_2D", np.zeros((9, 2)))).solve(**SETTINGS, seed=1)
    assert (outcome.length, outcome.iterations) == (0, 251)


def test_search_comes_close_to_a_published_optimum_and_follows_its_seed(data):
    search = AntColonySystem(read_tsp(data / "tsplib" / "kroA100.tsp"))
    one, same, other = (search.solve(**SETTINGS, seed=seed) for seed in (1, 1, 2))
    assert list(one.tour) == list(same.tour) != list(other.tour)
    assert 21282 <= one.length < 1.05 * 21282


@pytest.mark.parametrize("name", SETTINGS)
def test_each_parameter_changes_the_search(name):
    others = {"construction": "sequential", "placement": "same", "update": "best_of_iteration"}
    changed = SETTINGS | {name: others.get(name) or SETTINGS[name] / 2}
    search = AntColonySystem(generate_lognormal_tsp(60, 35, seed=1))
    one, other = (search.solve(**each, seed=1, stagnation=30) for each in (SETTINGS, changed))
    assert list(one.tour) != list(other.tour)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"rho": 1.5}, "rho is 1.5"), ({"placement": "randon"}, "Did you mean 'random'")],
)
def test_wrong_setting_is_refused(change, message):
    with pytest.raises(dt.SpecError, match=message):
        AntColonySystem(generate_tsp(9, 1)).solve(**SETTINGS | change, seed=1)


@pytest.mark.parametrize("stdev", [10, 70])
def test_generated_costs_are_log_normal_with_the_chosen_moments(stdev):
    one, same, other = (acs_demo.generate({"size": 400, "stdev": stdev}, s) for s in (1, 1, 2))
    costs = one.distances()
    assert (costs == costs.T).all()
    assert costs.tolist() == same.distances().tolist() != other.distances().tolist()
    edges = costs[np.triu_indices(400, 1)]
    assert (edges.mean(), edges.std()) == pytest.approx((100, stdev), rel=0.02)
    assert abs(stats.skew(np.log(edges))) < 0.05


def test_spaces_are_those_of_the_paper(reference):
    paper = json.loads((reference / "ridge_kudenko_design" / "expected.json").read_text())
    factors = {**acs_demo.SPACE, **acs_demo.FEATURES}
    choices = {name: list(factors.pop(name).values) for name in paper["levels"]}
    assert choices == paper["levels"]
    assert {name: list(each.bounds) for name, each in factors.items()} == paper["coding"]
    assert {name: list(each.limits) for name, each in factors.items()} == paper["axial_levels"]


def test_target_gives_the_percentage_above_the_optimum(data):
    instance = read_tsp(data / "tsplib" / "att48.tsp")
    settings = SETTINGS | {"beta": 1, "q0": 0.05}
    length = AntColonySystem(instance).solve(**settings, seed=1).length
    responses = acs_demo.target(settings, instance, 1)
    assert responses["error"] == pytest.approx(100 * (length / 10628 - 1))
    assert min(responses["error"], responses["seconds"]) > 0
