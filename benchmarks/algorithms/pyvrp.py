"""A short search by PyVRP on capacitated routing. The cost is the length of the routes.

Without a feasible solution it is the length of a return trip to every client.
"""

import warnings

import numpy as np
import pyvrp
from pyvrp import search
from pyvrp.exceptions import PenaltyBoundWarning
from pyvrp.stop import MaxIterations

import doetune as dt

OPERATORS = ["Relocate1", "Relocate2", "Swap11", "Swap21", "Swap22", "SwapTails"]
SPACE = dt.Space(
    {name: dt.Choice([False, True]) for name in OPERATORS[1:]}
    | {
        "neighbours": dt.Int(2, 12),
        "symmetric": dt.Choice([False, True]),
        "least_perturbations": dt.Int(1, 5),
        "more_perturbations": dt.Int(0, 10),
        "history": dt.Int(1, 50, log=True),
        "exhaustive": dt.Choice([False, True]),
        "between_updates": dt.Int(1, 20, log=True),
        "increase": dt.Real(1, 4),
        "decrease": dt.Real(0.1, 1),
        "target_feasible": dt.Real(0.05, 0.95),
        "max_penalty": dt.Real(10, 100_000, log=True),
    }
)
TEST_SEEDS = 2
ITERATIONS = 15
warnings.simplefilter("ignore", PenaltyBoundWarning)


def instance(rng):
    places = rng.integers(1000, size=(rng.integers(18, 30), 2))
    distances = np.linalg.norm(places[:, None] - places, axis=2).round().astype(int)
    model = pyvrp.Model()
    locations = [model.add_location(x, y) for x, y in places.tolist()]
    model.add_depot(locations[0])
    model.add_vehicle_type(len(places) // 3, capacity=int(rng.integers(70, 130)))
    for location in locations[1:]:
        model.add_client(location, delivery=int(rng.integers(1, 30)))
    for (start, end), distance in np.ndenumerate(distances):
        model.add_edge(locations[start], locations[end], int(distance))
    return model.data(), 2 * distances[0].sum()


def run(config, problem, seed):
    data, failure = problem
    least = config["least_perturbations"]
    params = pyvrp.SolveParams(
        pyvrp.IteratedLocalSearchParams(
            history_length=config["history"], exhaustive_on_best=config["exhaustive"]
        ),
        pyvrp.PenaltyParams(
            *(
                config[name]
                for name in ("between_updates", "increase", "decrease", "target_feasible")
            ),
            max_penalty=config["max_penalty"],
        ),
        search.NeighbourhoodParams(0, config["neighbours"], config["symmetric"]),
        [getattr(search, name) for name in OPERATORS if config.get(name, True)],
        perturbation=search.PerturbationParams(least, least + config["more_perturbations"]),
    )
    found = pyvrp.solve(data, MaxIterations(ITERATIONS), seed, collect_stats=False, params=params)
    return found.cost() if found.is_feasible() else failure
