"""Scenarios on real algorithms, small enough to tune thousands of times.

Each module has a `SPACE`, makes an `instance` from a random generator, and gives the cost of one
`run`. No cost is a time, so every result repeats. A failure is a stated high cost, which every
tuner sees alike. `TEST_SEEDS` is how often an answer meets each test instance.
"""

import hashlib
import importlib
from functools import cache
from pathlib import Path

import numpy as np

NAMES = [
    *("acs", "annealing", "evolution", "genetic", "highs", "ils"),
    *("krylov", "minisat", "pyvrp", "qap", "sgd", "walksat"),
]
# Every third, in the order of the alphabet. The strategy is not developed on these.
SET_ASIDE = NAMES[2::3]
TRAIN, TEST = range(40), range(40, 120)


class Scenario:
    def __init__(self, name):
        self._module = importlib.import_module(f"{__name__}.{name}")
        self.name, self.space, self.test_seeds = name, self._module.SPACE, self._module.TEST_SEEDS
        self.digest = hashlib.sha256(Path(self._module.__file__).read_bytes()).hexdigest()[:8]
        self._instances = {}

    def cost(self, config, number, seed):
        if number not in self._instances:
            self._instances[number] = self._module.instance(np.random.default_rng([number, 11]))
        return float(self._module.run(config, self._instances[number], seed))


scenario = cache(Scenario)
