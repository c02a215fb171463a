"""The answers of a study. Each is computed from the stored runs when first asked for."""

from dataclasses import replace
from functools import cached_property

import numpy as np
lazy import pandas as pd

from doetune.errors import SpecError, StoreError
from doetune.goals import Direction, undominated
from doetune.runs import Config
from doetune.space import Space
from doetune.strategies.base import observe
from doetune.strategies.beliefs import balance, believe
from doetune.strategies.changes import contributions
from doetune.study.landscape import Landscape
from doetune.study.planner import history_of, one_thread, recommend
from doetune.study.stored import StoredStudy
from doetune.study.validation import Gain, Pairs, desirability_gain, measure_gain, pair_up
from doetune.surfaces.balance import Balance
from doetune.surfaces.pooled import Observations, PooledSurface
from doetune.surfaces.screening import Effect, screen
from doetune.text import some
lazy from doetune.space.narrowing import narrowed

ALPHA = 0.05
MAX_SCREENED = 5000


class Result(StoredStudy):
    """What a study found: `best`, `gain`, `effects` and `runs`."""

    @cached_property
    def best(self) -> Config:
        """The recommended values of the active parameters."""
        if not self.answered:
            raise StoreError("No run of this study has succeeded yet, so it has no answer.")
        return dict(self.record.stages[-1].answer or recommend(self.record))

    @cached_property
    def wrong_answers(self) -> int:
        """How many runs of the best settings the check rejected."""
        return sum(run.wrong and run.call.config == self.best for run in self.made)

    @cached_property
    def pairs(self) -> dict[str, Pairs]:
        """By response, the validation runs of the default and of the best settings, in pairs."""
        default, answer = self.space.default or {}, self.record.stages[-1].answer or {}
        # The default's runs that judged an earlier answer have no partner, and drop out.
        parts = self.objective.parts
        return {name: pair_up(self.made, own, default, answer) for name, own in parts.items()}

    @cached_property
    def _gains(self) -> dict[str, Gain]:
        setup = self.record.setup
        unseen = any(each.role != "train" for each in setup.instances) and not setup.judges_seen
        parts = self.objective.parts
        return {name: measure_gain(self.pairs[name], own, unseen) for name, own in parts.items()}

    @cached_property
    def gain(self) -> Gain | None:
        """The improvement of `best` over the default, or None without a default."""
        if self.space.default is None:
            return None
        gain = next(iter(self._gains.values()))
        if self.objective.goals and gain.pairs:
            gain = desirability_gain(self.pairs, self._gains, self.goals)
        if self.record.stages[-1].answer == self.space.default:
            return replace(gain, estimate=0.0, low=0.0, high=0.0)
        if self.wrong_answers:
            gain = replace(gain, significant=False)
        return replace(gain, exact=gain.exact or self.record.setup.deterministic)

    @cached_property
    def _surface(self) -> PooledSurface | None:
        """The model of the whole search, whatever strategy made it."""
        with one_thread():
            return next(iter(believe(history_of(self.record)).surfaces), None)

    @cached_property
    def landscape(self) -> Landscape | None:
        """The modelled objective around the answer, if the runs tell settings apart."""
        end = self.record.stages[-1].answered_at or len(self.record.runs)
        early = [
            each.leader for each in self.record.rounds if each.leader and each.first <= end / 2
        ]
        found = self._surface and Landscape(self._surface, self.best, early[-1] if early else None)
        with one_thread():
            return found if found and found.informative else None

    @cached_property
    def contributions(self) -> dict[str, float]:
        """For each change from the default, its share of the gain; NaN where the model has none."""
        default = self.space.default
        if default is None or self.best == default:
            return {}
        surface, point = self._surface, self.space.encode([self.best])[0]
        with one_thread():
            shares = contributions(surface, point) if surface else {}
        rest = [
            n for n, value in self.best.items() if value != default.get(n, self.space[n].default)
        ]
        return shares | {name: np.nan for name in rest if name not in shares}

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The parameters that differ from the `default`, with their `best` value and `share`.

        That is the share of the modelled gain that a change adds to those above it.
        """
        rows = {
            name: [
                own.default if (own := self.space[name]).has_default else None,
                self.best[name],
                share,
            ]
            for name, share in self.contributions.items()
        }
        table = pd.DataFrame.from_dict(rows, "index", object, ["default", "best", "share"])
        return table.astype({"share": float}).rename_axis("parameter")

    @cached_property
    def _balance(self) -> Balance:
        if not self.objective.goals or not any(run.ok for run in self.made):
            raise StoreError("This takes a study with goals on several responses, and a good run.")
        with one_thread():
            return balance(history_of(self.record))

    @property
    def goals(self) -> dict[str, Direction]:
        """The goals on several responses, with the ideals and limits that the search gave them."""
        return self._balance.goals

    @cached_property
    def responses(self) -> pd.DataFrame:
        """With several goals, each response's mean.

        It is `predicted` for the best settings, and measured under the `default` and the `tuned`
        ones. `low` to `high` is the 95% interval of the change from the first to the second.
        """
        best, rows = self.space.encode([self.best]), {}
        for name, mean in self._balance.means.items():
            gain, sign = self._gains[name], self.objective.parts[name].sign
            low, high = sorted([-sign * gain.low, -sign * gain.high])
            rows[name] = [mean(best)[0], gain.default, gain.tuned, low, high]
        columns = ["predicted", "default", "tuned", "low", "high"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("response")

    def tradeoff(self, *responses: str) -> pd.DataFrame:
        """Tried settings that no other should beat on two responses, by default the first two."""
        pair = responses or tuple(self.goals)[:2]
        if not len(pair) == len(self.goals.keys() & pair) == 2:
            raise SpecError(f"A trade-off needs two responses with goals, of: {some(self.goals)}.")
        runs = [run for run in self.searched if run.ok]
        points = self.space.encode([run.call.config for run in runs])
        means = {name: self._balance.means[name](points) for name in pair}
        front = undominated(np.array([self.goals[name].ramp(means[name]) for name in pair]))
        settings = pd.DataFrame([runs[at].call.config for at in front], columns=list(self.space))
        return pd.concat([settings, pd.DataFrame({n: means[n][front] for n in pair})], axis=1)

    @cached_property
    def screening(self) -> dict[str, Observations]:
        """By response, the runs whose settings did not depend on results."""
        runs = [run for run in self.made if run.call.phase == "screening" and not run.control]
        parts = self.objective.parts
        return {name: observe(self.space, own, runs[:MAX_SCREENED]) for name, own in parts.items()}

    @cached_property
    def _tests(self) -> dict[str, dict[str, Effect]]:
        with one_thread():
            return {name: screen(self.space, data) for name, data in self.screening.items()}

    def clearest(self, parameter: str) -> str:
        """The response in which a parameter's effect shows most clearly."""
        return min(
            self._tests, key=lambda name: np.nan_to_num(self._tests[name][parameter].p, nan=2)
        )

    @cached_property
    def ranking(self) -> dict[str, Effect]:
        """Each parameter's effect, the most important first."""
        effects = {name: self._tests[self.clearest(name)][name] for name in self.space}
        # Bonferroni's correction, for taking the clearest of several responses.
        effects = {
            name: replace(own, p=float(np.minimum(own.p * len(self._tests), 1)))
            for name, own in effects.items()
        }
        # A study that acted on tests of its own reports those.
        for name, own in self.record.state.trace.get("screening", {}).get("effects", {}).items():
            effects[name] = replace(effects[name], p=own["p"])
        order = sorted(effects, key=lambda name: (-effects[name].importance, effects[name].p))
        return {name: effects[name] for name in order}

    @cached_property
    def effects(self) -> pd.DataFrame:
        """By parameter, the most important first: `importance`, `p` and `significant`."""
        table = pd.DataFrame(map(vars, self.ranking.values()), index=list(self.ranking))
        return table.assign(significant=table["p"] < ALPHA).rename_axis("parameter")

    @cached_property
    def narrowed(self) -> Space:
        """The space that screening, and exploration if there was any, has narrowed."""
        trace = self.record.state.trace
        if not (ranges := trace.get("ranges") or trace.get("screening", {}).get("ranges")):
            raise StoreError(
                'This study has narrowed no ranges. That takes the strategy "screening", '
                '"exploration" or a "three-phase" one, run to the end of its screening.'
            )
        return narrowed(self.space, ranges)
