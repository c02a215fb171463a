"""Our Ant Colony System, with about the same number of tours whatever the size of the colony."""

import doetune as dt
from doetune.problems.acs import CONSTRUCTIONS, PLACEMENTS, UPDATES, AntColonySystem
from doetune.problems.tsp import generate_tsp

SPACE = dt.Space(
    {
        "alpha": dt.Real(0, 5),
        "beta": dt.Real(0, 10),
        "ants": dt.Real(5, 100, log=True),
        "nn_ants": dt.Real(5, 50),
        "q0": dt.Real(0, 1),
        "rho": dt.Real(0.01, 1),
        "rho_local": dt.Real(0.01, 1),
        "construction": dt.Choice(CONSTRUCTIONS),
        "placement": dt.Choice(PLACEMENTS),
        "update": dt.Choice(UPDATES),
    }
)
TEST_SEEDS = 3


def instance(rng):
    return AntColonySystem(generate_tsp(int(rng.integers(35, 60)), int(rng.integers(2**31))))


def run(config, colony, seed):
    return colony.solve(**config, seed=seed, stagnation=round(200 / config["ants"])).length
