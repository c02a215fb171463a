"""Direct comparison of settings by their own runs."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from doetune.runs import Config
from doetune.strategies.base import History, setting_key
from doetune.surfaces.hazard import Hazard
from doetune.surfaces.scores import group_means, renumber


@dataclass(frozen=True)
class Standing:
    """A setting's objective over its own runs, and the variance that seeds give to that."""

    config: Config
    value: float
    variance: float
    runs: int
    instances: int


def standings(history: History, least_runs: int) -> list[Standing]:
    """The settings with a success and at least `least_runs` runs, best first.

    Those that have given a wrong answer are left out, unless all have. So are those with a run that
    was cut off, whose mean is not known.
    """
    data, aggregate = history.data, history.objective.aggregate
    costs, instances = data.costs, renumber(data.instances)
    if aggregate == "relative":
        sizes = group_means(np.abs(costs), instances)[instances]
        costs = costs / np.where(sizes > 0, sizes, 1)
    settings: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for row, run in enumerate(history.runs):
        settings[setting_key(run.call.config)].append(row)
    table, censored = [], data.censored
    for key, rows in settings.items():
        if (
            len(rows) < least_runs
            or data.failed[rows].all()
            or (censored[rows] & ~data.failed[rows]).any()
        ):
            continue
        own, cells = costs[rows], renumber(instances[rows])
        means = group_means(own, cells)
        squares = group_means((own - means[cells]) ** 2, cells).sum()
        variance = squares / max(len(rows) - len(means), 1) / len(means)
        value = np.median(own) if aggregate == "median" else means.mean()
        table.append(Standing(dict(key), float(value), variance, len(rows), len(means)))
    wrong = history.wrong
    right = [each for each in table if setting_key(each.config) not in wrong]
    return sorted(right or table, key=lambda standing: standing.value)


def overrule(history: History, favourite: Config, hazard: Hazard) -> Config:
    """A setting whose own runs on all instances clearly beat those of `favourite`, or else that.

    In a small space each setting is run many times, and its own average is then better evidence
    about the objective than any model of ranks. But a setting with more `hazard` may just have
    been spared its disasters so far.
    """
    count = len(np.unique(history.data.instances))
    table = [each for each in standings(history, count) if each.instances == count]
    holder = next((each for each in table if each.config == favourite), None)
    if holder is None:
        return favourite
    risks = hazard.excess(history.space.encode([each.config for each in [holder, *table]]))
    for rival, risk in zip(table, risks[1:], strict=True):
        freedom = min(holder.runs, rival.runs) - count
        variance = holder.variance + rival.variance
        if history.deterministic or (freedom >= 2 and risk <= risks[0]):
            margin = stdtrit(freedom, 0.95) * variance**0.5 if variance else 0.0
            if rival.value < holder.value - margin:
                return rival.config
    return favourite
