"""The ACS demo: its spaces, its generator of instances and its target."""

from typing import Any

import doetune as dt
from doetune.problems.acs import CONSTRUCTIONS, PLACEMENTS, UPDATES, AntColonySystem
from doetune.problems.optima import optimum
from doetune.problems.tsp import Tsp, generate_lognormal_tsp

# Table 1 of Ridge and Kudenko (2007). Ranges are its factorial levels, limits its axial ones.
SPACE = dt.Space(
    {
        "alpha": dt.Int(3, 11, limits=(1, 13)),
        "beta": dt.Int(3, 11, limits=(1, 13)),
        "ants": dt.Real(25, 100, limits=(6.25, 118.75)),
        "nn_ants": dt.Real(10, 25, limits=(6.25, 28.75)),
        "q0": dt.Real(0.2, 0.8, limits=(0.05, 0.95)),
        "rho": dt.Real(0.2, 0.8, limits=(0.05, 0.95)),
        "rho_local": dt.Real(0.2, 0.8, limits=(0.05, 0.95)),
        "construction": dt.Choice(CONSTRUCTIONS),
        "placement": dt.Choice(PLACEMENTS),
        "update": dt.Choice(UPDATES),
    }
)
GOALS = {"error": dt.Minimize(), "seconds": dt.Minimize()}
FEATURES = dt.Space(
    {"size": dt.Int(335, 475, limits=(300, 510)), "stdev": dt.Real(20, 60, limits=(10, 70))}
)

# The ants and the candidate lists are shares of the size, so only the instances need to shrink.
SMALL_LIMITS = {"error": (None, 1.5), "seconds": (None, 0.03)}
SMALL_FEATURES = dt.Space(
    {"size": dt.Int(50, 110, limits=(35, 125)), "stdev": dt.Real(20, 60, limits=(10, 70))}
)


def generate(features: dict[str, Any], seed: int) -> Tsp:
    """An instance of `size` cities, whose edge costs have mean 100 and deviation `stdev`."""
    return generate_lognormal_tsp(round(features["size"]), features["stdev"], seed)


def target(config: dict[str, Any], instance: Tsp, seed: int) -> dict[str, float]:
    """The tour's percentage above the proved optimum, and the CPU seconds of the search."""
    outcome = AntColonySystem(instance).solve(**config, seed=seed)
    if not (shortest := optimum(instance)):
        raise dt.SpecError(
            f"{instance.name} has a tour of length 0, so no error is a percentage of it. "
            "Leave it out."
        )
    return {"error": 100 * (outcome.length - shortest) / shortest, "seconds": outcome.seconds}
