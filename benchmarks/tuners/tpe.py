"""Optuna's TPE sampler with the Wilcoxon pruner, as in that pruner's own example."""

import numpy as np
import optuna

from tuners import seeds
from tuners.optuna_trials import answer, suggest, version

__all__ = ["tune", "version"]


def tune(space, instances, target, budgets, seed):
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.WilcoxonPruner(p_threshold=0.1),
    )
    rng, fresh, runs = np.random.default_rng(seed), seeds(seed), 0
    while True:
        trial, costs = study.ask(), []
        config = suggest(trial, space, conditional=True)
        for instance in rng.permutation(instances).tolist():
            if runs in budgets:
                yield runs, answer(study)
                if runs == max(budgets):
                    return
            costs.append(target(config, instance, next(fresh)))
            runs += 1
            trial.report(costs[-1], instance)
            if trial.should_prune():
                break
        study.tell(trial, np.mean(costs))
