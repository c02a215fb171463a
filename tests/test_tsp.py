"""TSPLIB files and the bundled heuristic."""

import csv
from itertools import permutations

import numpy as np
import pytest

import doetune as dt
from doetune.problems.ils import IteratedLocalSearch
from doetune.problems.tsp import Tsp, generate_tsp
from doetune.problems.tsplib import read_tour, read_tsp

SQUARE = """NAME: square
TYPE: TSP
DIMENSION: 4
EDGE_WEIGHT_TYPE: EUC_2D
NODE_COORD_SECTION
1 0 0
2 3 0
3 3 4
4 0 4
EOF
"""
DISTANCES = [[0, 3, 5, 4], [3, 0, 4, 5], [5, 4, 0, 3], [4, 5, 3, 0]]


def read(tmp_path, text):
    (tmp_path / "a.tsp").write_bytes(text.encode())
    return read_tsp(tmp_path / "a.tsp")


def test_every_tsplib_file_is_read_and_its_optimal_tour_has_the_published_length(data):
    with (data / "tsplib" / "optima.csv").open() as file:
        published = list(csv.DictReader(file))
    tours = 0
    for row in published:
        instance = read_tsp(data / "tsplib" / f"{row['name']}.tsp")
        assert len(instance) == int(row["n"])
        if (path := data / "tsplib" / f"{row['name']}.opt.tour").exists():
            assert instance.tour_length(read_tour(path)) == int(row["optimum"]), row["name"]
            tours += 1
    assert (len(published), tours) == (85, 32)


@pytest.mark.parametrize(
    "text",
    [
        SQUARE,
        "\ufeff" + SQUARE.replace("\n", " \r\n\r\n"),
        SQUARE.replace("\n", "\r").replace(" ", "\t").replace(":", " :"),
        SQUARE.lower().replace("eof\n", ""),
        SQUARE.replace("1 0 0\n2 3 0", "2 3.0e0 0\n01 0 0"),
    ],
)
def test_spelling_does_not_change_an_instance(tmp_path, text):
    assert read(tmp_path, text).distances().tolist() == DISTANCES


@pytest.mark.parametrize(
    ("layout", "weights"),
    [
        ("UPPER_ROW", "3 5 4 4 5 3"),
        ("UPPER_COL", "3 5 4 4 5 3"),
        ("LOWER_DIAG_ROW", "0 3 0 5\n4 0 4 5 3 0"),
        ("LOWER_DIAG_COL", "0 3 5 4 0 4 5 0 3 0"),
    ],
)
def test_explicit_layouts(tmp_path, layout, weights):
    header = f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
    instance = read(tmp_path, f"{header}EDGE_WEIGHT_SECTION\n{weights}")
    assert instance.distances().tolist() == DISTANCES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4 0 4\n", "", "holds 9 numbers where the header calls for 12"),
        ("3 3 4", "3 3,5 4", "line 8 holds '3,5'"),
        ("3 3 4", "3 nan 4", "line 8 holds 'nan'"),
        ("3 3 4", "2 3 4", "each city once"),
        ("DIMENSION: 4", "DIMENSION: 999999999999", "3 to 10000 cities"),
        ("TYPE: TSP", "TYPE: ATSP", "ATSP is not supported"),
        ("EDGE_WEIGHT_TYPE: EUC_2D\n", "", "no line EDGE_WEIGHT_TYPE"),
    ],
)
def test_faulty_file_is_refused_with_the_place(tmp_path, old, new, message):
    with pytest.raises(dt.DoetuneError, match=f"a.tsp: .*{message}"):
        read(tmp_path, SQUARE.replace(old, new))


@pytest.mark.parametrize("cities", [3, 4, 5, 8])
@pytest.mark.parametrize("kick", [3, 4])
def test_search_finds_the_optimum_that_enumeration_does(cities, kick):
    instance = generate_tsp(cities, seed=cities)
    tours = np.array([(0, *rest) for rest in permutations(range(1, cities))])
    shortest = instance.distances()[tours, np.roll(tours, 1, axis=1)].sum(axis=1).min()
    tour = IteratedLocalSearch(instance).solve(100, 2, 3, kick, seed=1)
    assert sorted(tour) == list(range(cities))
    assert instance.tour_length(tour) == shortest


def test_search_comes_close_to_a_published_optimum_and_follows_its_seed(data):
    search = IteratedLocalSearch(read_tsp(data / "tsplib" / "kroA200.tsp"))
    one, same, other = (search.solve(900, 2, 1, 4, seed) for seed in (1, 1, 2))
    assert list(one) == list(same) != list(other)
    assert 29368 <= search.length(one) < 1.03 * 29368


def test_fixed_edge_is_kept_and_costs_its_length():
    plain = generate_tsp(30, seed=1)
    far = int(plain.distances()[0].argmax())
    search = IteratedLocalSearch(Tsp("fixed", "EUC_2D", plain.data, ((0, far),)))
    tour = search.solve(100, 3, 2, 4, seed=1)
    assert abs(list(tour).index(0) - list(tour).index(far)) in (1, 29)
    assert search.length(tour) == plain.tour_length(tour)
