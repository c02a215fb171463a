"""Quicker ways through the steps on which three peers spend most time, to the same results.

They serve the comparison of answers. CPU time is compared on the peers as they come.
`python -m tuners.shortcuts` runs each peer with and without them, and compares every call.
The GP sampler's criterion can agree only to rounding, so there its values are compared.
"""

from functools import cache, cached_property
from importlib import import_module
from types import SimpleNamespace

import numpy as np
from algorithms import TRAIN, scenario
from scipy import stats

# Up to this many pairs, SciPy's test is exact even with ties, by a slow walk through all signs.
EXACT_PAIRS = 13


@cache
def _signs(count):
    return (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(float)


def wilcoxon(differences, alternative, zero_method):
    if len(differences) > EXACT_PAIRS or (alternative, zero_method) != ("greater", "zsplit"):
        return stats.wilcoxon(differences, alternative=alternative, zero_method=zero_method)
    sizes = np.abs(differences)
    ranks = (sizes < sizes[:, None]).sum(axis=1) + ((sizes == sizes[:, None]).sum(axis=1) + 1) / 2
    ranks *= sizes > 0
    return SimpleNamespace(pvalue=(_signs(len(ranks)) @ ranks >= ranks @ (differences > 0)).mean())


def forest_over_instances(forest, points, features, log_y):
    """Each tree's mean over the instances, from one call of the tree and not one an instance."""
    rows = np.hstack(
        [np.repeat(points, len(features), axis=0), np.tile(features, (len(points), 1))]
    )
    rows = rows.astype(np.float32)
    trees = [each.tree_.predict(rows).reshape(len(points), -1) for each in forest.estimators_]
    # Summed in order, and laid out by rows, so that ties round as they do in SMAC3.
    return np.ascontiguousarray(np.cumsum(np.divide(trees, len(features)), axis=2)[:, :, -1].T)


def _quicken_smac():
    from smac.intensifier.intensifier import Intensifier
    from smac.main.config_selector import ConfigSelector
    from smac.model.random_forest.random_forest import EPMRandomForest, RandomForest

    def best(selector, points):
        costs = selector._model.predict_marginalized(points)[0][:, 0]
        return points[costs.argmin()], costs.min()

    def train(model, points, costs, plain=RandomForest._train):
        # Room for a million leaves is cleared for every tree, and none has more leaves than rows.
        model._rf_opts["max_leaf_nodes"] = len(points) + 2
        return plain(model, points, costs)

    def next_trials(racer, config, *, from_keys=None, plain=Intensifier._get_next_trials, **rest):
        keys = Intensifier.get_instance_seed_keys_of_interest(racer)
        if from_keys is not None:
            wanted = {(key.instance, key.seed) for key in from_keys}
            keys = [key for key in keys if (key.instance, key.seed) in wanted]
        racer.get_instance_seed_keys_of_interest = lambda: _Keys.fromkeys(keys)
        try:
            return plain(racer, config, **rest)
        finally:
            del racer.get_instance_seed_keys_of_interest

    EPMRandomForest.predict_marginalized_over_instances_batch = forest_over_instances
    ConfigSelector._get_x_best, RandomForest._train = best, train
    Intensifier._get_next_trials = next_trials


def _remember_in_smac():
    """Keep what SMAC3 works out again at every comparison, or at every run."""
    from ConfigSpace import Configuration
    from smac.intensifier.abstract_intensifier import AbstractIntensifier as Racer
    from smac.runhistory import RunHistory

    def known(config):
        if "known" not in vars(config):
            config.known = dict(config), hash(repr(config))
        return config.known

    def keys(history, config, *args, plain=RunHistory.get_instance_seed_budget_keys, **named):
        number = history._config_ids.get(config)
        count = len(history._config_id_to_isk_to_budget.get(number, ()))
        kept = vars(history).setdefault("kept", {})
        if len(kept.get(number, ())) != count:
            kept[number] = plain(history, config, *args, **named)
        return _Listed(kept.get(number, ()))

    shared = Racer.get_incumbent_instance_seed_budget_keys
    Racer.get_incumbent_instance_seed_budget_keys = lambda *a, **k: _Listed(shared(*a, **k))
    Configuration.__eq__ = lambda one, other: known(one)[0] == known(other)[0]
    Configuration.__hash__ = lambda config: known(config)[1]
    RunHistory.get_instance_seed_budget_keys = keys
    # The bounds serve only to weigh several objectives.
    RunHistory._update_objective_bounds = lambda history: None


class _Listed(list):
    """A list that finds an item at once, and is not spelled out for messages that nobody sees."""

    @cached_property
    def _members(self):
        return set(self)

    def __contains__(self, item):
        return item in self._members

    def __repr__(self):
        return "[...]"


class _Keys(dict):
    """A list that finds and removes an item at once."""

    remove = dict.pop

    def __getitem__(self, at):
        return list(self)[at]


@cache
def install(tuner):
    if tuner == "tpe":
        from optuna.pruners import _wilcoxon

        _wilcoxon.ss = SimpleNamespace(wilcoxon=wilcoxon)
    elif tuner == "smac3":
        _quicken_smac()
        _remember_in_smac()
    elif tuner == "gp":
        import_module("tuners.expected_improvement").install()


def _calls(tuner, runs):
    """Every call that the tuner makes in a short study."""
    case, calls = scenario("walksat"), []

    def target(*call):
        calls.append(call)
        return case.cost(*call)

    list(import_module(f"tuners.{tuner}").tune(case.space, list(TRAIN), target, [runs], 1))
    return calls


if __name__ == "__main__":
    for name, length in {"tpe": 300, "smac3": 100}.items():
        plain_calls = _calls(name, length)
        install(name)
        print(name, "makes the same calls:", _calls(name, length) == plain_calls)
    compiled = import_module("tuners.expected_improvement")
    print("gp's criterion differs by", compiled.largest_difference(lambda: _calls("gp", 200)))
