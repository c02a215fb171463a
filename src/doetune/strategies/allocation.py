"""Which instance each new setting is run on."""

from collections import Counter

import numpy as np

from doetune.runs import Config, Phase, Proposal
from doetune.strategies.base import History, draw_seed, setting_key

# All instances are used if each gets the first number of runs; else as many as get the second.
LEAST_RUNS, RUNS_PER_INSTANCE = 8, 14
FIRST_VISITS = 3
MAX_INSTANCES = 250
EVEN_SHARE = 0.25


class Allocation:
    """Collects proposals so that a setting meets new instances before it repeats one."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._made = Counter((setting_key(each.config), each.instance) for each in history.proposed)
        self._visits = Counter(each.instance for each in history.proposed)
        self.proposals: list[Proposal] = []

    def add(self, config: Config, instances: list[int], phase: Phase) -> None:
        """Run `config` on the first of `instances` that it has met least.

        Nothing is added if the target is deterministic and has met them all.
        """
        key = setting_key(config)
        instance = min(instances, key=lambda each: self._made[key, each])
        if self._history.deterministic and self._made[key, instance]:
            return
        self._made[key, instance] += 1
        self._visits[instance] += 1
        self.proposals.append(Proposal(config, instance, draw_seed(self._history.rng), phase))

    def add_weighted(self, configs: list[Config], weights: dict[int, float], phase: Phase) -> None:
        """Give every instance within the budget's reach a few runs, and then runs by its weight."""
        history = self._history
        every = LEAST_RUNS * len(history.instances) <= history.budget
        reach = len(history.instances) if every else max(history.budget // RUNS_PER_INSTANCE, 1)
        reach = min(reach, MAX_INSTANCES)
        instances = np.array(
            [each for at, each in enumerate(history.instances) if at < reach or self._visits[each]]
        )
        shares = np.array([weights.get(each, 0.0) for each in instances.tolist()])
        shares = (1 - EVEN_SHARE) * shares + EVEN_SHARE / len(instances)
        visits = np.array([self._visits[each] for each in instances.tolist()])
        # Systematic sampling: each instance's turns are evenly spread, from a random start.
        turns = history.rng.random(len(instances))
        for at, config in enumerate(configs):
            # Newcomers share each batch with known instances, which tie them to the common scale.
            new = (visits < FIRST_VISITS) & (at % 3 > 0)
            order = np.argsort(np.where(new, -1 - visits, turns / shares), kind="stable")
            turns[order[0]] += not new[order[0]]
            visits[order[0]] += 1
            self.add(config, instances[order].tolist(), phase)
