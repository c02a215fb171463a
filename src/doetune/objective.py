"""The objective: which response counts, in which direction, and what a failure costs."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np

from doetune.checks import finite
from doetune.errors import SpecError, suggest
from doetune.goals import Direction, Goal, Target, check_goals, goal_from_json, goal_to_json
from doetune.runs import BARE_RESPONSE, MAX_RESPONSE, TIME_RESPONSES, Outcome, Run
from doetune.space.parameters import Floats

type Aggregate = Literal["mean", "relative", "median", "geometric"]

PAR = 10
USUAL_SHIFT = 10.0


@dataclass(frozen=True)
class Objective:
    """What the search, the answer, the gain and the report all judge settings by.

    A *cost* is a run's response with the sign that makes lower better, or the price of its failure.
    `response` is None when the user named no goal, and the target's own response is meant. With
    `several`, as in a model study, that is the first of its responses. With `goals`, in their JSON
    form, it is one of theirs, and settings are judged by the desirability of all their means.
    With a `target`, likewise in JSON, the cost is the response's distance from it.
    A `cutoff` says that the response is a time, which the target itself keeps below that.
    `slowness` is each host's factor on times, as the runs show it; it is not part of the set-up.
    """

    response: str | None = None
    maximize: bool = False
    aggregate: Aggregate = "mean"
    failure_cost: float | None = None
    timeout: float | None = None
    several: bool = False
    goals: dict[str, dict[str, Any]] | None = None
    target: dict[str, Any] | None = None
    shift: float = 0.0
    cutoff: float | None = None
    slowness: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_goals(
        cls,
        goals: Mapping[str, Goal] | None,
        aggregate: Aggregate,
        failure_cost: float | None,
        timeout: float | None,
        shift: float | None,
    ) -> Self:
        if aggregate not in (known := get_args(Aggregate.__value__)):
            raise SpecError(f"aggregate {aggregate!r} is unknown. {suggest(aggregate, known)}")
        if failure_cost is not None:
            failure_cost = finite(failure_cost, "failure_cost")
            if abs(failure_cost) > MAX_RESPONSE:
                raise SpecError(
                    f"failure_cost must lie within ±{MAX_RESPONSE:g}, not at {failure_cost:g}."
                )
        if shift is not None and (aggregate != "geometric" or finite(shift, "shift") < 0):
            raise SpecError(
                'shift is a number of at least 0 for aggregate "geometric". Mend either.'
            )
        shift = float(USUAL_SHIFT * (aggregate == "geometric") if shift is None else shift)
        plain = cls(None, False, aggregate, failure_cost, timeout, shift=shift)
        if goals is None:
            return plain
        # As the store will give them back, with lists for tuples.
        stored = json.loads(json.dumps({n: goal_to_json(g) for n, g in check_goals(goals).items()}))
        if len(stored) > 1 and (aggregate != "mean" or failure_cost is not None):
            raise SpecError(
                "Several goals are goals for the responses' means, with failures priced by rule. "
                "Remove aggregate and failure_cost, or keep one goal."
            )
        # A target that returns a bare number means the first response that we do not measure.
        name = min(stored, key=TIME_RESPONSES.__contains__)
        first = replace(plain, goals=stored).parts[name]
        return replace(first, goals=stored if len(stored) > 1 else None)

    @property
    def stated_goals(self) -> dict[str, Direction]:
        """The goals on several responses, for a target value as one on the distance from it."""
        goals = {name: goal_from_json(goal) for name, goal in (self.goals or {}).items()}
        return {name: g.for_miss if isinstance(g, Target) else g for name, g in goals.items()}

    @property
    def parts(self) -> dict[str, Self]:
        """An objective of its own for each response that counts."""
        return {
            name: replace(
                self,
                response=name,
                maximize=goal["goal"] == "maximize",
                goals=None,
                target=goal if goal["goal"] == "target" else None,
            )
            for name, goal in (self.goals or {}).items()
        } or {self.response or BARE_RESPONSE: self}

    @property
    def label(self) -> str:
        """What a cost measures."""
        name = self.response or BARE_RESPONSE
        return f"distance of {name} from {self.target['value']:g}" if self.target else name

    @property
    def timed(self) -> bool:
        """Whether the cost is the time that a run takes."""
        clock = self.response in TIME_RESPONSES or bool(self.cutoff and not self.goals)
        return clock and not self.maximize and not self.target

    @property
    def time_limit(self) -> float | None:
        return self.cutoff or self.timeout

    def _levelled(self, seconds: float, run: Run) -> float:
        """A time as an average host would have taken it."""
        known = self.slowness and self.timed and run.outcome
        return (
            seconds / self.slowness.get(run.outcome.host, 1) if known and run.outcome else seconds
        )

    @cached_property
    def _aim(self) -> Goal | None:
        return goal_from_json(self.target) if self.target else None

    def cost_of(self, response: float) -> float:
        return self._aim.miss(response) if isinstance(self._aim, Target) else self.sign * response

    @property
    def sign(self) -> int:
        return -1 if self.maximize else 1

    def response_of(self, outcome: Outcome, so_far: str | None = None) -> str:
        """The name of the response that counts, given a good run and what earlier ones showed."""
        if self.response is not None:
            return self.response
        own = [name for name in outcome.responses if name not in TIME_RESPONSES]
        if not own or (BARE_RESPONSE in own and so_far in (None, BARE_RESPONSE)):
            return BARE_RESPONSE
        if self.several:
            return so_far or own[0]
        if len(own) > 1:
            raise SpecError(
                f"The target returns the responses {', '.join(map(repr, own))}. Say which one to "
                f'tune, as in goals={{"{own[0]}": dt.Minimize()}}.'
            )
        return own[0]

    def measured(self, run: Run) -> float:
        """The cost of a finished run, at least its cap if it was cut off, and NaN if it failed."""
        assert self.response is not None
        if run.outcome and run.ok:
            return self._levelled(self.cost_of(run.outcome.responses[self.response]), run)
        return self._levelled(run.call.cap or 0, run) if run.capped else np.nan

    def least(self, run: Run) -> float:
        """The time that a run would have passed if it had not been stopped; NaN if it was not."""
        if run.capped:
            return self.measured(run)
        if not (self.timed and run.timed_out and run.outcome):
            return np.nan
        reached = run.outcome.responses.get(self.response or "", self.time_limit or np.nan)
        return self._levelled(reached, run)

    def averaged(self, costs: Floats) -> Floats:
        """Costs on the scale on which they are averaged: that of logs, for a geometric mean."""
        if self.aggregate != "geometric":
            return costs
        shifted = self.sign * costs + self.shift
        # Only the price of a failure can have no log.
        floor = np.min(shifted, where=shifted > 0, initial=1) / 1000
        return np.asarray(self.sign * np.log(np.maximum(shifted, floor)))

    def natural(self, averaged: float) -> float:
        """The cost that a value on that scale stands for."""
        if self.aggregate != "geometric":
            return averaged
        return self.sign * (math.exp(self.sign * averaged) - self.shift)

    def failure_price(self, successes: Floats) -> float:
        """The cost of a failure, given the successes on its instance, or else on all."""
        if self.failure_cost is not None:
            return self.cost_of(self.failure_cost)
        if self.timed and self.time_limit:
            # CPU time on many cores can pass ten times the limit on wall time.
            return max(PAR * self.time_limit, _beyond(successes))
        return _beyond(successes)

    def costs(self, runs: Sequence[Run]) -> Floats:
        """The cost of each finished run. `response` must be known."""
        costs = np.array([self.measured(run) for run in runs], dtype=float)
        if (failed := np.isnan(costs)).any():
            instances = np.array([run.call.instance for run in runs])
            for instance in np.unique(instances[failed]):
                here = instances == instance
                known = here & ~failed if (here & ~failed).any() else ~failed
                costs[here & failed] = self.failure_price(costs[known])
        return costs


def _beyond(costs: Floats) -> float:
    """A cost above all of `costs`: the worst, plus its own size or their range if that is more."""
    if not len(costs):
        return 0.0
    worst = float(costs.max())
    return worst + (max(abs(worst), worst - float(costs.min())) or 1.0)
