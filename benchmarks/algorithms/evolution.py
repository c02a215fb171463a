"""SciPy's differential evolution: the log of the error that a fixed number of evaluations leave."""

import numpy as np
from scipy.optimize import differential_evolution

import doetune as dt
from algorithms.functions import function, values

SPACE = dt.Space(
    {
        "base": dt.Choice(["best1", "rand1", "randtobest1", "currenttobest1", "best2", "rand2"]),
        "crossover": dt.Choice(["bin", "exp"]),
        "popsize": dt.Int(4, 16, log=True),
        "mutation": dt.Real(0.05, 1.2),
        "dither": dt.Choice([False, True]),
        "spread": dt.Real(0.05, 0.75, when="dither"),
        "recombination": dt.Real(0, 1),
        "init": dt.Choice(["latinhypercube", "random"]),
    }
)
TEST_SEEDS = 2
SIZE, EVALUATIONS = 3, 240


def instance(rng):
    return function(rng, SIZE)


def run(config, problem, seed):
    low = config["mutation"]
    found = differential_evolution(
        values,
        [(-5, 5)] * SIZE,
        problem,
        strategy=config["base"] + config["crossover"],
        maxiter=EVALUATIONS // (SIZE * config["popsize"]) - 1,
        popsize=config["popsize"],
        mutation=(low, low + config["spread"]) if config["dither"] else low,
        recombination=config["recombination"],
        init=config["init"],
        tol=0,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=seed,
    )
    return np.log10(found.fun + 1e-9)
