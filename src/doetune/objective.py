"""The objective: which response counts, in which direction, and what a failure costs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from doetune.checks import finite
from doetune.errors import SpecError, suggest
from doetune.goals import Goal, Maximize, Minimize
from doetune.runs import BARE_RESPONSE, MAX_RESPONSE, TIME_RESPONSES, Outcome, Run
from doetune.space.parameters import Floats

Aggregate: TypeAlias = Literal["mean", "relative", "median"]

PAR = 10


@dataclass(frozen=True)
class Objective:
    """What the search, the answer, the gain and the report all judge settings by.

    A *cost* is a run's response with the sign that makes lower better, or the price of its failure.
    `response` is None when the user named no goal, and the target's own response is meant. With
    `several`, as in a model study, that is the first of its responses.
    """

    response: str | None = None
    maximize: bool = False
    aggregate: Aggregate = "mean"
    failure_cost: float | None = None
    timeout: float | None = None
    several: bool = False

    @classmethod
    def from_goals(
        cls,
        goals: Mapping[str, Goal] | None,
        aggregate: Aggregate,
        failure_cost: float | None,
        timeout: float | None,
    ) -> Self:
        if aggregate not in get_args(Aggregate):
            raise SpecError(
                f"aggregate {aggregate!r} is unknown. {suggest(aggregate, get_args(Aggregate))}"
            )
        if failure_cost is not None:
            failure_cost = finite(failure_cost, "failure_cost")
            if abs(failure_cost) > MAX_RESPONSE:
                raise SpecError(
                    f"failure_cost must lie within ±{MAX_RESPONSE:g}, not at {failure_cost:g}."
                )
        if goals is None:
            return cls(None, False, aggregate, failure_cost, timeout)
        match list(goals.items()) if isinstance(goals, Mapping) else None:
            case [(str() as name, Minimize() | Maximize() as goal)] if name:
                return cls(name, isinstance(goal, Maximize), aggregate, failure_cost, timeout)
        raise SpecError(
            f'goals must minimise or maximise one response, as in {{"gap": dt.Minimize()}}, '
            f"not {goals!r}."
        )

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
            return self.sign * run.outcome.responses[self.response]
        return run.call.cap or 0 if run.capped else np.nan

    def failure_price(self, successes: Floats) -> float:
        """The cost of a failure, given the successes on its instance, or else on all."""
        if self.failure_cost is not None:
            return self.sign * self.failure_cost
        if self.response in TIME_RESPONSES and self.timeout and not self.maximize:
            # CPU time on many cores can pass ten times the limit on wall time.
            return max(PAR * self.timeout, _beyond(successes))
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
