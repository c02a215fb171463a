"""The peers, each set up as its manual advises for a set of instances.

Each module's `tune(space, instances, target, budgets, seed)` yields a budget and the answer for it,
or None where the budget is refused. A tuner that does not plan by its budget is run once, and asked
for its answer on the way. `version()` names the release, by which answers are cached.
"""

import numpy as np

from doetune.runs import MAX_SEED


def seeds(seed):
    """Seeds for the runs of a tuner that draws none itself."""
    rng = np.random.default_rng([seed, 3])
    while True:
        yield int(rng.integers(1, MAX_SEED))


def active(space, config):
    """The settings without those that their conditions switch off."""
    on = ~np.isnan(space.deactivate(space.encode([config]))[0])
    return {name: config[name] for name, kept in zip(space, on, strict=True) if kept}
