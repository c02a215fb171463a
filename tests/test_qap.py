"""QAPLIB files and the hybrid heuristic."""

import csv
from itertools import permutations

import numpy as np
import pytest

import doetune as dt
from doetune.errors import DoetuneWarning
from doetune.problems import qap_demo
from doetune.problems.hybrid import Hybrid
from doetune.problems.qap import Qap, generate_qap
from doetune.problems.qaplib import read_qap, read_solution

SMALL = "3\n\n0 5 2\n5 0 3\n2 3 0\n\n0 8 15\n8 0 13\n15 13 0\n"
FLOWS = [[0, 5, 2], [5, 0, 3], [2, 3, 0]]
DISTANCES = [[0, 8, 15], [8, 0, 13], [15, 13, 0]]
DEFAULT = {"temp": 100, "alpha": 0.5, "length": 5, "pct": 0.01}
GOOD = {"temp": 5000, "alpha": 0.94, "length": 7, "pct": 0.05}


def read(tmp_path, text, solution=None):
    (tmp_path / "a.dat").write_bytes(text.encode())
    if solution is not None:
        (tmp_path / "a.sln").write_bytes(solution.encode())
    return read_qap(tmp_path / "a.dat")


def all_costs(instance):
    places = np.array(list(permutations(range(len(instance)))))
    return (instance.flows * instance.distances[places[:, :, None], places[:, None]]).sum((1, 2))


def test_every_qaplib_file_is_read_and_its_solution_has_the_published_cost(data):
    with (data / "qaplib" / "optima.csv").open() as file:
        published = {row["name"]: row for row in csv.DictReader(file)}
    with pytest.warns(DoetuneWarning, match="kra32.sln: .*88900.*88700") as caught:
        instances = qap_demo.instances_in(data / "qaplib")
    assert len(caught) == 1
    assert {each.name: len(each) for each in instances} == {
        name: int(row["n"]) for name, row in published.items()
    }
    known = {each.name: each.best_known for each in instances if each.best_known is not None}
    assert known == {name: int(published[name]["best_known"]) for name in known}
    assert (len(instances), len(known)) == (132, 130)


@pytest.mark.parametrize(
    "text",
    [
        SMALL,
        "\ufeff" + SMALL.replace("\n", " \r\n"),
        SMALL.replace("\n", "\r").replace(" ", "\t"),
        SMALL.replace("\n", " "),
        SMALL.replace("3\n\n0 5", "3;;\n;;\n0 5").replace(" ", ";"),
        SMALL.replace(" ", ", ").replace("15", "15.00"),
    ],
)
def test_spelling_does_not_change_an_instance(tmp_path, text):
    instance = read(tmp_path, text)
    assert (instance.flows.tolist(), instance.distances.tolist()) == (FLOWS, DISTANCES)
    assert (instance.name, instance.best_known) == ("a", None)


@pytest.mark.parametrize("listed", ["2 3 1", "1 2 0", "3,1,2", "2\r\n0\r\n1\r\n"])
def test_solution_may_be_inverse_or_count_from_zero(tmp_path, listed):
    instance = read(tmp_path, SMALL, f"3 {2 * (5 * 13 + 2 * 8 + 3 * 15)}\n{listed}")
    assert instance.best_known == 252
    assert read_solution(tmp_path / "a.sln", instance).tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("text", "solution", "message"),
    [
        ("\n", None, "dat: it is empty"),
        (SMALL[:-8], None, "dat: 15 numbers follow the size, .* call for 18"),
        (SMALL.replace("5 0 3", "5 0 3,5"), None, "dat: 19 numbers follow"),
        (SMALL.replace("5 0 3", "5 0 3.5"), None, "dat: line 4 holds '3.5'"),
        (SMALL.replace("5 0 3", "5 0 " + "9" * 30), None, "dat: line 4 holds '999"),
        ("999999999 1 2", None, "dat: .*sizes of 2 to 1000"),
        (SMALL.replace("5", "5000000000"), None, "dat: its costs may exceed"),
        (SMALL, "4 252 2 3 1 4", "sln: .*a has size 3"),
        (SMALL, "3 2 3 1", "sln: it holds 4 numbers"),
        (SMALL, "3 252 2 2 1", "sln: .*each of 1 to 3 once"),
        (SMALL, "3 200 2 3 1", "sln: it states a cost of 200, but its assignment costs 250"),
    ],
)
def test_faulty_file_is_refused_with_the_place(tmp_path, text, solution, message):
    with pytest.raises(dt.SpecError, match=f"a.{message}"):
        read(tmp_path, text, solution)


def test_missing_files_are_named(tmp_path):
    with pytest.raises(dt.SpecError, match=r"no \.dat file"):
        qap_demo.instances_in(tmp_path)
    with pytest.raises(dt.SpecError, match=r"b\.dat: No such file"):
        read_qap(tmp_path / "b.dat")


@pytest.mark.parametrize("symmetric", [[], [0], [1], [0, 1]])
@pytest.mark.parametrize(("size", "largest"), [(2, 9), (3, 9), (8, 50), (8, 100_000)])
def test_search_and_yardstick_agree_with_enumeration(symmetric, size, largest):
    """The matrices have diagonals and negative entries. The largest need double precision."""
    matrices = np.random.default_rng(size).integers(-largest // 4, largest, (2, size, size))
    for which in symmetric:
        matrices[which] += matrices[which].T
    instance = Qap("any", *matrices)
    places, costs = Hybrid(instance).solve(**GOOD, seed=1), all_costs(instance)
    assert sorted(places) == list(range(size))
    assert instance.cost(places) == costs.min()
    assert instance.mean_cost() == pytest.approx(costs.mean())


def test_instance_without_flows_is_solved():
    instance = Qap("idle", np.zeros((3, 3), dtype=int), np.array(DISTANCES))
    assert qap_demo.cost_percent(DEFAULT, instance, 1) == 0


@pytest.mark.parametrize(
    ("name", "percent"),
    [("tai20a", 1.5), ("sko49", 0.75), ("ste36a", 6), ("bur26a", 0.3), ("tai64c", 0.5)],
)
def test_search_comes_close_to_published_costs(data, name, percent):
    instance = read_qap(data / "qaplib" / f"{name}.dat")
    costs = [qap_demo.cost(GOOD, instance, seed) for seed in range(1, 11)]
    assert instance.best_known <= min(costs)
    assert np.mean(costs) < instance.best_known * (1 + percent / 100)


def test_search_follows_its_seed_and_ignores_the_scale_of_costs():
    instance = generate_qap(40, seed=1)
    one, same, other = (Hybrid(instance).solve(**GOOD, seed=seed).tolist() for seed in (1, 1, 2))
    scaled = Qap("scaled", instance.flows * 1024, instance.distances)
    assert one == same == Hybrid(scaled).solve(**GOOD, seed=1).tolist() != other


@pytest.mark.parametrize(
    ("start", "change"),
    [
        (DEFAULT | {"alpha": 0.95}, {"temp": 7000}),
        (DEFAULT | {"temp": 7000, "pct": 0.1}, {"alpha": 0.95}),
        (DEFAULT, {"length": 10}),
        (DEFAULT | {"pct": 0.1, "length": 10}, {"pct": 0.01}),
    ],
)
def test_each_parameter_moves_the_mean_cost(start, change):
    instance = generate_qap(30, seed=1, kind="grid")
    gains = [
        qap_demo.cost(start, instance, seed) - qap_demo.cost(start | change, instance, seed)
        for seed in range(1, 61)
    ]
    assert np.mean(gains) > 2 * np.std(gains) / len(gains) ** 0.5


def test_generated_grid_has_manhattan_distances():
    instance = generate_qap(9, seed=1, kind="grid")
    assert instance.distances[0].tolist() == [0, 1, 2, 1, 2, 3, 2, 3, 4]
    assert (instance.flows == instance.flows.T).all()
    assert (instance.flows == generate_qap(9, seed=1, kind="grid").flows).all()
