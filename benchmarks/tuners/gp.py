"""Optuna's GP sampler. A trial is the mean over the same ten instances, with fresh seeds.

The sampler draws conditional parameters at random, so it is given all of them in every trial.
"""

import numpy as np
import optuna
import torch

from tuners import seeds
from tuners.optuna_trials import answer, suggest, version

__all__ = ["tune", "version"]
INSTANCES = 10


def tune(space, instances, target, budgets, seed):
    torch.set_num_threads(1)
    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed))
    chosen, fresh = (
        np.random.default_rng(seed).permutation(instances)[:INSTANCES].tolist(),
        seeds(seed),
    )
    for runs in range(INSTANCES, max(budgets) + 1, INSTANCES):
        trial = study.ask()
        config = suggest(trial, space, conditional=False)
        study.tell(trial, np.mean([target(config, each, next(fresh)) for each in chosen]))
        if runs in budgets:
            yield runs, answer(study)
