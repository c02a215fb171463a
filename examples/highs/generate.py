"""Write multi-dimensional knapsack problems to instances/, and their optima to optima.csv."""

from pathlib import Path

import highspy
import numpy as np

HERE = Path(__file__).parent
COUNT, CONSTRAINTS = 24, 3


def knapsack(items, rng):
    """Values follow weights, so many solutions are nearly as good as the best."""
    weights = rng.integers(1, 1000, (CONSTRAINTS, items))
    values = weights.sum(axis=0) // CONSTRAINTS + rng.integers(1, 500, items)
    highs = highspy.Highs()
    highs.silent()
    chosen = highs.addBinaries(items)
    for row in weights:
        highs.addConstr((row * chosen).sum() <= int(row.sum()) // 4)
    highs.setOptionValue("mip_rel_gap", 0)
    highs.maximize((values * chosen).sum())
    return highs


if __name__ == "__main__":
    (HERE / "instances").mkdir(exist_ok=True)
    lines = ["instance,optimum"]
    for number in range(COUNT):
        solved = knapsack(12 + number // 2, np.random.default_rng(number))
        solved.writeModel(str(HERE / "instances" / f"knapsack-{number}.mps"))
        lines.append(f"knapsack-{number},{round(solved.getInfo().objective_function_value)}")
    (HERE / "optima.csv").write_text("\n".join([*lines, ""]))
