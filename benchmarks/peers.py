"""The regret of `adaptive` beside that of other tuners, on scenarios with real algorithms."""

from algorithms import scenario

import doetune as dt

PEERS = {"irace": "4.4.1", "tpe": "5.1.0", "gp": "5.1.0", "smac3": "2.4.1"}
PEERS |= dict.fromkeys(["paramils", "random"], dt.__version__)
BUDGETS = [250, 500, 1000, 2000]
SMAC_SEEDS = 5


def cases(tuners, names, budgets, seeds):
    return [
        {"tuner": tuner, "version": version, "name": name, "digest": scenario(name).digest}
        | {"budgets": budgets, "seed": seed}
        for seed in range(1, seeds + 1)
        for tuner, version in tuners.items()
        for name in names
        if tuner != "smac3" or seed <= SMAC_SEEDS
    ]
