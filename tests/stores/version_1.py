"""The study in version-1.db, which was run with a budget of 40 and then of 100.

The store is tied to the source of `target`. Neither may change: later releases must go on with it.
"""

import doetune as dt

SPACE = dt.Space(
    {
        "x": dt.Real(0.01, 1, log=True, default=0.9),
        "steps": dt.Int(1, 9, default=2),
        "rule": dt.Choice(["walk", "poly"], default="walk"),
        "noise": dt.Real(0, 1, default=0.5, when='rule == "walk"'),
    },
    forbidden=["steps > 8 and x > 0.5"],
)


def target(config, instance, seed):
    if config["x"] < 0.02:
        return None
    waste = abs(config["x"] - 0.3) + abs(config["steps"] - 6) / 10 + config.get("noise", 0.2)
    return {"gap": 1 + instance / 10 + waste + seed % (50 + config["steps"]) / 500, "moves": 7}


def tune(store, budget):
    return dt.tune(
        target, SPACE, range(4), budget=budget, goals={"gap": dt.Minimize()}, store=store
    )
