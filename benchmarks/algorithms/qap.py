"""Our hybrid for the QAP, on wider ranges than the demo's. The cost is that of the assignment."""

import doetune as dt
from doetune.problems.hybrid import Hybrid
from doetune.problems.qap import generate_qap

SPACE = dt.Space(
    {
        "temp": dt.Real(100, 50_000, log=True),
        "alpha": dt.Real(0.5, 0.99),
        "length": dt.Int(1, 30),
        "pct": dt.Real(0.01, 0.8, log=True),
    }
)
TEST_SEEDS = 3


def instance(rng):
    problem = generate_qap(int(rng.integers(18, 30)), int(rng.integers(2**31)), "grid")
    search = Hybrid(problem)
    search._iterations = 100
    return problem, search


def run(config, prepared, seed):
    problem, search = prepared
    return problem.cost(search.solve(**config, seed=seed))
