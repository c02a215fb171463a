"""How close `adaptive` with 250 runs, and `random` with 2,000, come to planted optima."""

import numpy as np
from harness import options, run_cases
from scenarios import INSTANCES, OTHERS, PLANTED

import doetune as dt

BUDGETS = {"adaptive": 250, "random": 2000}
# Rare disasters take more runs to show their cause.
RISKY = ("risky_choice", "risky_slope", "blameless")


def measure(scenario, strategy, budget, seed):
    rng = np.random.default_rng([seed, 7])
    planted = (PLANTED | OTHERS)[scenario](rng)
    space = planted.space
    how = {"budget": budget, "seed": seed, "strategy": strategy, "progress": False}
    best = dt.tune(planted.target, space, range(INSTANCES), **how).best
    floor = planted.truth(planted.optimum)
    typical = np.median([planted.truth(each) for each in space.decode(space.sample(1000, rng))])
    found, optimum = space.encode([best, planted.optimum])
    return {
        "regret": 100 * (planted.truth(best) - floor) / (typical - floor),
        "distance": float(np.sqrt(np.nansum((found - optimum) ** 2))),
    }


if __name__ == "__main__":
    chosen = options(__doc__, seeds=20)
    cases = [
        {"scenario": scenario, "strategy": strategy, "budget": budget, "seed": seed}
        for scenario in chosen.only or PLANTED | OTHERS
        for strategy, budget in [*BUDGETS.items(), *[("adaptive", 1000)] * (scenario in RISKY)]
        for seed in range(1, chosen.seeds + 1)
    ]
    rows = run_cases("search", measure, cases, chosen.workers)
    table = rows.pivot_table(["regret", "distance"], "scenario", ["strategy", "budget"], sort=False)
    print(table.round(2).to_string())
