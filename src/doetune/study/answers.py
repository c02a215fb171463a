"""Checking each run's answer, so that settings cannot win by being wrong."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from doetune.checks import finite
from doetune.errors import SpecError, TargetError, suggest
from doetune.execution.executors import Executor
from doetune.runs import Config, Outcome, Proposal
from doetune.store.record import Instance
from doetune.study.deviation import BestKnown, known_values
from doetune.study.identity import describe_function

# Given a good run's call and responses, what is wrong with its answer, if anything.
type Judge = Callable[[Proposal, Mapping[str, float]], str]


@dataclass(frozen=True)
class Optima:
    """Known optimal values by the instances' names, which each run's `response` must match.

    For runs that may stop early, name the solver's `bound` too: the optimum must then lie between
    the two. `tolerance` is relative to the optimum, or absolute where that is below 1.
    """

    values: BestKnown
    response: str
    bound: str | None = None
    tolerance: float = 1e-6


type Check = Optima | Callable[[Config, Any, dict[str, float]], object]


def judge_for(check: Check, instances: Sequence[Any], records: list[Instance]) -> tuple[Judge, Any]:
    """The judge, and the JSON that ties a study to it."""
    if isinstance(check, Optima):
        return _against_optima(check, known_values(records, check.values, "optimum"))
    if not callable(check):
        raise SpecError("check must be dt.Optima(...) or a function(config, instance, responses).")

    def judge(call: Proposal, responses: Mapping[str, float]) -> str:
        try:
            verdict = check(dict(call.config), instances[call.instance], dict(responses))
        except Exception as error:
            raise TargetError(
                f"The check raised {type(error).__name__}: {error}. Mend it."
            ) from error
        if verdict is None or isinstance(verdict, str):
            raise TargetError(
                f"The check returned {verdict!r}. Return whether the answer is right."
            )
        return "" if verdict else "The check rejected the answer."

    return judge, describe_function(check)["source"]


def _against_optima(check: Optima, optima: list[float]) -> tuple[Judge, Any]:
    names = [check.response, *filter(None, [check.bound])]
    if (tolerance := finite(check.tolerance, "tolerance")) < 0:
        raise SpecError(f"tolerance must not be negative, as {tolerance} is.")

    def judge(call: Proposal, responses: Mapping[str, float]) -> str:
        for name in set(names) - responses.keys():
            return f"The run gave no {name!r} to check. {suggest(name, responses)}"
        ends, optimum = [responses[name] for name in names], optima[call.instance]
        slack = tolerance * max(abs(optimum), 1)
        given = " and ".join(f"{name} = {responses[name]:.12g}" for name in names)
        right = min(ends) - slack <= optimum <= max(ends) + slack
        return "" if right else f"The run gave {given}, but the optimum is {optimum:.12g}."

    return judge, {"responses": names, "tolerance": tolerance, "optima": optima}


class Checked:
    """An executor whose good runs count as wrong where the judge objects. That is not timed."""

    def __init__(self, executor: Executor, judge: Judge) -> None:
        self._executor, self._judge = executor, judge
        self._calls: dict[int, Proposal] = {}

    @property
    def workers(self) -> int:
        return self._executor.workers

    def submit(self, number: int, proposal: Proposal) -> None:
        self._calls[number] = proposal
        self._executor.submit(number, proposal)

    def collect(self, timeout: float) -> dict[int, Outcome]:
        outcomes = self._executor.collect(timeout)
        for number, outcome in outcomes.items():
            call = self._calls.pop(number)
            if outcome.ok and (fault := self._judge(call, outcome.responses)):
                outcomes[number] = replace(outcome, status="wrong", message=fault)
        return outcomes

    def close(self) -> None:
        self._executor.close()
