"""Random search: the baseline that any tuner must beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from doetune.checks import whole
from doetune.runs import Config, Phase, Proposal
from doetune.strategies.base import Batch, History, draw_seed, runs_per_setting, setting_key
from doetune.strategies.tournament import standings

BATCH = 500


@dataclass(frozen=True)
class Random:
    """Random settings, each run on the same few instances and seeds; the best average wins.

    Parameters
    ----------
    runs_per_setting
        By default a third of the square root of the budget, from 1 to 20.
    """

    sequential: ClassVar[bool] = False
    runs_per_setting: int | None = None

    def __post_init__(self) -> None:
        if self.runs_per_setting is not None:
            whole(self.runs_per_setting, "runs_per_setting", least=1)

    def propose(self, history: History) -> Batch:
        trial = self._trial(history)
        made = {(setting_key(each.config), each.instance, each.seed) for each in history.proposed}
        tried = {setting for setting, _, _ in made}
        space, room = history.space, min(history.room, BATCH)
        configs = space.decode(space.sample(room + 100, history.rng))
        # The default, and a setting that the end of a batch cut short, get their full trial first.
        configs = [each.config for each in history.proposed[-1:]] + configs
        proposals: list[Proposal] = []
        for again in (False,) if history.deterministic else (False, True):
            for config in configs:
                key = setting_key(config)
                for instance, seed in trial:
                    call = (key, instance, draw_seed(history.rng) if again else seed)
                    if call not in made and len(proposals) < room:
                        # Only a setting's first run is a draw of its own, fit to test effects on.
                        first = key not in tried or (again and (instance, seed) == trial[0])
                        phase: Phase = "screening" if first else "exploration"
                        proposals.append(Proposal(config, *call[1:], phase))
                        made.add(call)
                        tried.add(key)
        # Shuffled, a setting that fails is not a long streak of failures. The last stays last.
        proposals[:-1] = [proposals[at] for at in history.rng.permutation(len(proposals[:-1]))]
        leader = self.recommend(history) if any(run.ok for run in history.runs) else None
        return Batch(proposals, leader, {"length": len(trial)})

    def recommend(self, history: History) -> Config:
        length = len(self._trial(history))
        return max(standings(history, 1), key=lambda each: min(each.runs, length)).config

    def _trial(self, history: History) -> list[tuple[int, int]]:
        """The instances and seeds that every setting meets, from the default's run on."""
        usual = runs_per_setting(history.budget)
        length = int(self.runs_per_setting or history.memo.get("length", usual))
        if history.deterministic:
            length = min(length, len(history.instances))
        rng = np.random.default_rng([history.seed, 0, 1])
        instances = np.resize(history.instances, length).tolist()
        trial = [(instance, draw_seed(rng)) for instance in instances]
        if history.proposed and history.space.default is not None:
            trial[0] = history.proposed[0].instance, history.proposed[0].seed
        return trial
