"""The first paper's phases and its five strategies, on planted surfaces.

Screening and the strategies meet a bowl in three parameters with two idle ones beside them. Each
active one changes the cost by at least three noise deviations from one end to the other. The
descent meets a plane that turns up beyond a line.
"""

import random

import numpy as np
from harness import options, run_cases

import doetune as dt

STRATEGIES = ["paramils", "rcs", "three-phase-paramils", "three-phase-rcs", "three-phase-rsm"]
SPACE = dt.Space({f"x{at}": dt.Real(0, 1) for at in range(5)})
PLANE = dt.Space({"x0": dt.Real(0, 1), "x1": dt.Real(0, 1)})
INSTANCES, BUDGET, NOISE = range(10), 500, 0.1


def planted(truth, deviation):
    def target(config, instance, seed):
        return instance + truth(config) + random.Random(f"{seed}{config}").gauss(0, deviation)

    return target


def descent(rng, seed):
    floor = rng.uniform(0.3, 0.45, 2)

    def truth(config):
        gaps = np.array(list(config.values())) - floor
        return float(np.maximum(-gaps, 3 * gaps).sum())

    strategy = dt.ThreePhase(None, screening=0.1, exploration=0.9, delta=0.05, rounds=10)
    how = {"budget": BUDGET, "seed": seed, "strategy": strategy}
    rounds = dt.tune(planted(truth, 0.01), PLANE, INSTANCES, **how).record.state.trace[
        "exploration"
    ]
    heights = [truth({n: np.mean(ends) for n, ends in own["ranges"].items()}) for own in rounds]
    bends = [
        low < at < high
        for (low, high), at in zip(rounds[-1]["ranges"].values(), floor, strict=True)
    ]
    return {
        "moves": len(rounds) - 1,
        "every move downhill": bool((np.diff(heights) < 0).all()),
        "stopped by a test": rounds[-1]["stop"] in ("curvature", "interaction"),
        "stopped on the bend": any(bends),
    }


def measure(strategy, seed):
    rng = np.random.default_rng([seed, 11])
    if strategy == "descent":
        return descent(rng, seed)
    centre = 0.5 + rng.choice([-1, 1], 3) * rng.uniform(0.15, 0.45, 3)
    weights = rng.uniform(1, 3, 3)

    def truth(config):
        return float(weights @ (np.array(list(config.values())[:3]) - centre) ** 2)

    how = {"budget": BUDGET, "seed": seed, "strategy": strategy}
    result = dt.tune(planted(truth, NOISE), SPACE, INSTANCES, **how)
    typical = np.median([truth(each) for each in SPACE.decode(SPACE.sample(200, rng))])
    row = {"regret": 100 * truth(result.best) / typical}
    if "screening" in (trace := result.record.state.trace):
        kept = [trace["screening"]["effects"][name]["p"] < 0.05 for name in SPACE]
        row |= {"active kept": np.mean(kept[:3]), "idle kept": np.mean(kept[3:])}
    return row


if __name__ == "__main__":
    chosen = options(__doc__, seeds=200)
    names = chosen.only or ["descent", *STRATEGIES]
    cases = [{"strategy": n, "seed": seed} for n in names for seed in range(1, chosen.seeds + 1)]
    rows = run_cases("phases", measure, cases, chosen.workers).drop(columns="seed")
    groups = rows.set_index("strategy").astype(float).groupby("strategy", sort=False)
    table = groups.mean()
    if "regret" in table:
        table["regret, 95th percentile"] = groups["regret"].quantile(0.95)
    print(table.round(3).T.to_string(na_rep=""))
