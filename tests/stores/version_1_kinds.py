"""The other kinds of study in format version 1, each in version-1-KIND.db with a budget of 60.

The stores are tied to the sources of these functions. Neither may change.
"""

import doetune as dt

SPACE = dt.Space({"x": dt.Real(0, 1, default=0.9), "steps": dt.Int(1, 9, default=2)})
FEATURES = dt.Space({"size": dt.Int(2, 8, limits=(1, 9))})
SIZES = [1, 2, 3, 4]


def generate(features, seed):
    return features["size"]


def target(config, size, seed):
    gap = 1 + (config["x"] - 0.3) ** 2 + 1 / config["steps"] + seed % 50 / 500
    return {"gap": gap, "work": size * config["steps"], "answer": size + (config["x"] < 0.1)}


def model(store, budget):
    goals = {"gap": dt.Minimize(limit=2), "work": dt.Target(20, limit=(0, 70))}
    return dt.model(target, SPACE, FEATURES, generate, goals=goals, budget=budget, store=store)


def goals(store, budget):
    how = {
        "goals": {"gap": dt.Minimize(limit=2), "work": dt.Target(10, limit=(0, 30))},
        "check": dt.Optima({size: size for size in SIZES}, "answer"),
        "start": {"x": 0.05},
    }
    return dt.tune(target, SPACE, SIZES, budget=budget, store=store, **how)


def phases(store, budget):
    how = {
        "goals": {"gap": dt.Minimize()},
        "strategy": dt.ThreePhase(dt.ParamILS(levels=4), delta=0.2),
        "best_known": dict.fromkeys(SIZES, 1),
        "aggregate": "geometric",
    }
    return dt.tune(target, SPACE, SIZES, budget=budget, store=store, **how)
