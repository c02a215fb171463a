"""The TSP demo: its space, its target and its instances."""

from functools import lru_cache
from pathlib import Path

import doetune as dt
from doetune.problems.files import files_in
from doetune.problems.ils import IteratedLocalSearch
from doetune.problems.tsp import Tsp, generate_tsp
from doetune.problems.tsplib import read_tsp

# Table 1 of Gunawan, Lau and Lindawati (2011). Their default is each lower bound.
SPACE = dt.Space(
    {
        "max_iter": dt.Int(100, 900, default=100),
        "perturb": dt.Int(1, 10, default=1),
        "non_imprv": dt.Int(1, 10, default=1),
        "opt_cho": dt.Choice([3, 4], default=3),
    }
)
RESPONSE = "tour_percent"


@lru_cache(maxsize=128)
def _prepared(instance: Tsp) -> IteratedLocalSearch:
    return IteratedLocalSearch(instance)


def _search(instance: Tsp) -> IteratedLocalSearch:
    # A large instance's matrix is not worth its memory.
    return _prepared(instance) if len(instance) <= 1500 else IteratedLocalSearch(instance)


def cost(config: dict[str, int], instance: Tsp, seed: int) -> int:
    """The length of the tour found."""
    search = _search(instance)
    return search.length(search.solve(**config, seed=seed))


def tour_percent(config: dict[str, int], instance: Tsp, seed: int) -> float:
    """The length of the tour found, as a percentage of the instance's nearest-neighbour tour."""
    search = _search(instance)
    return 100 * search.length(search.solve(**config, seed=seed)) / (search.greedy_length or 1)


def generated_instances() -> list[Tsp]:
    """60 instances of 150 to 445 cities, half of them clustered."""
    return [generate_tsp(150 + 5 * seed, seed, clusters=seed % 2 * 12) for seed in range(60)]


def instances_in(folder: Path) -> list[Tsp]:
    """The ``.tsp`` files in a folder, by size. Hidden files are left out."""
    return sorted(map(read_tsp, files_in(folder, ".tsp", "TSPLIB")), key=len)
