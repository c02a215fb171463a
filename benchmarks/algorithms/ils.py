"""Our iterated local search for the TSP. The cost is the tour's length."""

import doetune as dt
from doetune.problems.ils import IteratedLocalSearch
from doetune.problems.tsp import generate_tsp

SPACE = dt.Space(
    {
        "max_iter": dt.Int(10, 60),
        "perturb": dt.Int(1, 10),
        "non_imprv": dt.Int(1, 10),
        "opt_cho": dt.Choice([3, 4]),
    }
)
TEST_SEEDS = 3


def instance(rng):
    cities, seed, clusters = rng.integers([60, 0, 0], [140, 2**31, 2]).tolist()
    return IteratedLocalSearch(generate_tsp(cities, seed, 8 * clusters))


def run(config, search, seed):
    return search.length(search.solve(**config, seed=seed))
