"""Proved optima and their cache."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest

import doetune as dt
from doetune.problems import exact, optima
from doetune.problems.exact import UnprovedError, shortest_tour
from doetune.problems.optima import optimum
from doetune.problems.tsp import Tsp, generate_lognormal_tsp, generate_tsp
from doetune.problems.tsplib import read_tsp


@pytest.fixture
def proofs(monkeypatch):
    """A list that grows by one with each call of the solver."""
    calls = []

    def counted(*arguments):
        calls.append(arguments)
        return shortest_tour(*arguments)

    monkeypatch.setattr(optima, "shortest_tour", counted)
    return calls


@pytest.mark.parametrize(
    ("name", "published"),
    [("burma14", 3323), ("bays29", 2020), ("att48", 10628), ("brazil58", 25395), ("pr107", 44303)],
)
def test_published_optimum_is_found(data, name, published):
    assert optimum(read_tsp(data / "tsplib" / f"{name}.tsp")) == published


@pytest.mark.parametrize("cities", [3, 4, 6, 9])
def test_optimum_is_that_of_enumeration_whatever_edges_it_starts_from(cities, monkeypatch):
    monkeypatch.setattr(exact, "NEIGHBOURS", 0)
    tours = np.array([(0, *rest) for rest in permutations(range(1, cities))])
    for instance in (generate_lognormal_tsp(cities, 70, 1), generate_tsp(cities, 1, clusters=2)):
        costs = instance.distances()
        tour = shortest_tour(costs)
        assert sorted(tour) == list(range(cities))
        assert instance.tour_length(tour) == costs[tours, np.roll(tours, 1, axis=1)].sum(1).min()


def test_edge_that_the_relaxation_scorns_is_brought_in():
    """Petersen's graph has a fractional tour but no whole one, so one dear edge is needed."""
    costs = np.full((10, 10), 1000) + np.add.outer(range(10), range(10))
    for i in range(5):
        for a, b in ((i, (i + 1) % 5), (i, i + 5), (i + 5, (i + 2) % 5 + 5)):
            costs[a, b] = costs[b, a] = 1
    assert optimum(Tsp("petersen", "EXPLICIT", costs)) == 9 + 1000 + 0 + 2


def test_optimum_is_kept_by_content_and_not_by_name(proofs):
    one, other = (generate_tsp(12, seed) for seed in (1, 2))
    length = optimum(one)
    assert optimum(Tsp("renamed", "EXPLICIT", one.distances())) == length
    assert len(proofs) == 1
    assert optimum(Tsp(one.name, "EUC_2D", other.data)) != length


def test_workers_share_one_proof(proofs):
    with ThreadPoolExecutor(4) as pool:
        lengths = set(pool.map(optimum, [generate_tsp(30, 1)] * 4))
    assert len(lengths) == len(proofs) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:20], lambda text: json.dumps(json.loads(text) | {"length": 1})],
)
def test_damaged_entry_is_proved_again(cache, proofs, damage):
    length = optimum(instance := generate_tsp(12, 1))
    (path,) = (cache / "optima").glob("*.json")
    path.write_text(damage(path.read_text()))
    assert optimum(instance) == optimum(instance) == length
    assert len(proofs) == 2


def test_cache_that_cannot_be_written_only_costs_time(cache):
    cache.mkdir(parents=True)
    (cache / "optima").touch()
    assert optimum(Tsp("box", "EUC_2D", np.array([[0, 0], [3, 4], [3, 0], [0, 4]]))) == 14


def test_unfinished_proof_gives_no_length_and_keeps_none(cache):
    with pytest.raises(UnprovedError, match=r"uniform-80-1: .*time limit"):
        optimum(generate_tsp(80, 1), seconds=0)
    assert not list(cache.rglob("*.json"))


def test_fixed_edges_are_refused():
    with pytest.raises(dt.SpecError, match="fixed edges"):
        optimum(Tsp("fixed", "EUC_2D", generate_tsp(8, 1).data, ((0, 1),)))
