"""Local search for satisfiable 3-SAT, by one of three rules, which make three basins.

The cost is the count of flips, and ten times `CUTOFF` for a run that is cut off there.
"""

import numpy as np
from numba import njit

import doetune as dt

SPACE = dt.Space(
    {
        "rule": dt.Choice(["walk", "polynomial", "exponential"]),
        "noise": dt.Real(0, 1, when='rule == "walk"'),
        "power": dt.Real(0.5, 6, when='rule == "polynomial"'),
        "offset": dt.Real(0.1, 3, when='rule == "polynomial"'),
        "base": dt.Real(1.1, 10, log=True, when='rule == "exponential"'),
        "tabu": dt.Int(0, 12),
        "restart": dt.Choice([False, True]),
        "period": dt.Int(100, 10_000, log=True, when="restart"),
    }
)
TEST_SEEDS = 8
CUTOFF = 10_000


def instance(rng):
    """Clauses that a hidden assignment and its opposite satisfy; literal 2v + 1 is "not v"."""
    size = int(rng.integers(60, 160))
    variables = np.array([rng.choice(size, 3, replace=False) for _ in range(round(4.1 * size))])
    signs = (rng.integers(1, 7, (len(variables), 1)) >> np.arange(3)) & 1
    clauses = 2 * variables + (signs ^ rng.integers(2, size=size)[variables])
    order = np.argsort(clauses.ravel(), kind="stable")
    return clauses, order // 3, np.searchsorted(clauses.ravel()[order], np.arange(2 * size + 1))


def run(config, formula, seed):
    breaks = np.arange(64.0)
    if config["rule"] == "polynomial":
        weights = (config["offset"] + breaks) ** -config["power"]
    else:
        weights = config.get("base", 1e4) ** -breaks
    rest = config.get("noise", 0.0), config["tabu"], config.get("period", CUTOFF)
    return _search(*formula, weights, *rest, seed)


@njit(cache=True)
def _search(clauses, holders, starts, weights, noise, tabu, period, seed):
    np.random.seed(seed)
    size = len(starts) // 2
    true, broken, place = np.zeros((3, len(clauses)), np.int64)
    flipped, chances, breaks, count = np.full(size, -99), np.zeros(3), np.zeros(3, np.int64), 0
    for flip in range(CUTOFF):
        if flip % period == 0:
            false, count = np.random.randint(0, 2, size), 0
            for clause in range(len(clauses)):
                true[clause] = 0
                for literal in clauses[clause]:
                    true[clause] += false[literal >> 1] == literal & 1
                if not true[clause]:
                    broken[count], place[clause], count = clause, count, count + 1
        if not count:
            return flip
        literals = clauses[broken[np.random.randint(count)]]
        for at in range(3):
            breaks[at] = 0
            for held in range(starts[literals[at] ^ 1], starts[(literals[at] ^ 1) + 1]):
                breaks[at] += true[holders[held]] == 1
        wander = noise > 0 and breaks.min() > 0 and np.random.random() < noise
        for at in range(3):
            chances[at] = 1.0 if wander else weights[breaks[at]]
            chances[at] *= 1e-30 if flip - flipped[literals[at] >> 1] <= tabu else 1
        draw = np.random.random() * chances.sum()
        literal = literals[int(draw > chances[0]) + int(draw > chances[0] + chances[1])]
        flipped[literal >> 1] = flip
        for clause in holders[starts[literal] : starts[literal + 1]]:
            true[clause] += 1
            if true[clause] == 1:
                count -= 1
                broken[place[clause]], place[broken[count]] = broken[count], place[clause]
        for clause in holders[starts[literal ^ 1] : starts[(literal ^ 1) + 1]]:
            true[clause] -= 1
            if not true[clause]:
                broken[count], place[clause], count = clause, count, count + 1
    return 10 * CUTOFF
