"""Comparing settings on one fixed list of instances and seeds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from doetune.runs import Config, Phase, Proposal
from doetune.space.parameters import Floats
from doetune.strategies.base import setting_key
from doetune.strategies.capping import LEAST_CAP, binding
from doetune.strategies.paper.script import Context, Script

# The value of a setting that was cut off, less a share for each run that it got through.
CAPPED = 1e200


class Ledger:
    """Each setting's costs on the first pairs of the list.

    Failures are priced by the objective's rule, from the successes in this ledger.
    """

    def __init__(self, context: Context, phase: Phase) -> None:
        history = context.history
        self.context, self.phase, self.objective = context, phase, history.objective
        self.most = len(history.instances) if history.deterministic else math.inf
        self.runs, self._own_clock = 0, False
        self._pairs: list[tuple[int, int]] = []
        if history.space.default is not None and history.study:
            self._pairs.append((history.study[0].proposal.instance, history.study[0].proposal.seed))
        self._costs: dict[Any, list[float]] = defaultdict(list)
        self._wrong: set[Any] = set()
        self._beyond: dict[Any, float] = {}
        self._successes: dict[int, list[float]] = defaultdict(list)
        self._sizes: dict[int, float] = defaultdict(float)

    def _pair(self, at: int) -> tuple[int, int]:
        instances = self.context.history.instances
        while len(self._pairs) <= at:
            self._pairs.append((instances[len(self._pairs) % len(instances)], self.context.seed()))
        return self._pairs[at]

    def count(self, config: Config) -> int:
        return len(self._costs.get(setting_key(config), ()))

    def costs(self, config: Config, count: int) -> Floats:
        """The first `count` costs, each divided by its instance's size if they are relative."""
        costs = np.array(self._costs[setting_key(config)][:count])
        for at in np.flatnonzero(np.isnan(costs)):
            known = self._successes[self._pairs[at][0]]
            known = known or [*own for own in self._successes.values()]
            costs[at] = self.objective.failure_price(np.array(known))
        if self.objective.aggregate == "relative":
            names = [instance for instance, _ in self._pairs[: len(costs)]]
            costs /= [self._sizes[name] / (len(self._successes[name]) or 1) or 1 for name in names]
        return costs

    def value(self, config: Config, count: int) -> float:
        """The objective over the first `count` pairs; above any such if wrong or cut off."""
        costs = self.costs(config, count)
        if setting_key(config) in self._wrong:
            return CAPPED
        if len(costs) < count:
            return CAPPED * (1 - len(costs) / (2 * count))
        if self.objective.aggregate == "median":
            return float(np.median(costs))
        return self.objective.natural(float(self.objective.averaged(costs).mean()))

    def run(self, configs: Sequence[Config], count: int, cap: float | None = None) -> Script[None]:
        """Bring the settings up to `count` runs each, in one batch, instance by instance."""
        distinct = {setting_key(config): config for config in configs}
        wanted = [
            (at, key)
            for at in range(min(map(self.count, configs), default=count), count)
            for key in distinct
            if len(self._costs[key]) <= at
        ]
        if not wanted:
            return
        runs = yield [
            Proposal(distinct[key], *self._pair(at), self.phase, cap) for at, key in wanted
        ]
        self.runs += len(runs)
        self._own_clock |= any(run.own_clock for run in runs)
        for (at, key), run in zip(wanted, runs, strict=True):
            if len(self._costs[key]) < at:
                continue
            if run.capped:
                self._beyond[key, at] = cap or 0
                continue
            self._costs[key].append(cost := self.objective.measured(run))
            if run.wrong:
                self._wrong.add(key)
            if run.ok:
                self._successes[run.call.instance].append(cost)
                self._sizes[run.call.instance] += abs(cost)

    def run_within(self, config: Config, count: int, mean: float) -> Script[None]:
        """As `run`, but give up once the setting's mean time must be above `mean`."""
        while (done := self.count(config)) < count:
            left = count * mean - float(self.costs(config, done).sum())
            cap = max(left, LEAST_CAP)
            if left < 0 or cap <= self._beyond.get((setting_key(config), done), 0):
                return
            yield from self.run([config], min(done + self.context.width, count), self.binding(cap))

    def binding(self, cap: float | None) -> float | None:
        return None if self._own_clock else binding(cap, self.objective.time_limit)
