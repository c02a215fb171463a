"""A study whose runs the user makes."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from doetune.errors import SpecError, StoreError
from doetune.execution.function import judged
from doetune.goals import Goal
from doetune.objective import Aggregate
from doetune.runs import Config, Outcome, Phase, Run
from doetune.space import Space
from doetune.store.database import Store, store_file
from doetune.store.record import Record
from doetune.strategies.base import Strategy
from doetune.study.deviation import BestKnown
from doetune.study.outcomes import accept, note_software
from doetune.study.plan import make_plan
from doetune.study.planner import Planner
from doetune.study.result import Result
from doetune.study.session import resumed
from doetune.study.warm_start import Start

# Seconds to wait while another process asks or tells.
TURN = 60.0


@dataclass(frozen=True)
class Request:
    """A run to make: ``target(config, instance, seed)``. Its `number` is enough to tell of it."""

    number: int
    config: Config
    instance: Any
    seed: int
    phase: Phase


class Study:
    """Proposes runs for you to make, and learns from their results in whatever order they come.

    The arguments are those of `tune`, with a budget in runs. With a `store`, every call is on disk
    when it returns, and any number of processes may open the study with the same arguments.
    """

    def __init__(
        self,
        space: Space,
        instances: Iterable[Any],
        *,
        budget: int = 500,
        seed: int = 1,
        test_instances: Iterable[Any] | None = None,
        strategy: str | Strategy = "adaptive",
        goals: Mapping[str, Goal] | None = None,
        aggregate: Aggregate = "mean",
        shift: float | None = None,
        failure_cost: float | None = None,
        best_known: BestKnown | None = None,
        start: Start | None = None,
        deterministic: bool = False,
        store: str | os.PathLike[str] | None = None,
    ) -> None:
        plan = make_plan(
            lambda *_: None,
            space,
            instances,
            budget=budget,
            seed=seed,
            test_instances=test_instances,
            strategy=strategy,
            goals=goals,
            aggregate=aggregate,
            shift=shift,
            failure_cost=failure_cost,
            best_known=best_known,
            start=start,
            deterministic=deterministic,
        )
        if plan.budget.forecast:
            raise SpecError(
                f"You make the runs, so budget must be a number of them, not {budget!r}."
            )
        setup = replace(plan.setup, target={"function": "target", "source": "told"})
        self._plan, self._lock = replace(plan, setup=setup), threading.Lock()
        self._path = None if store is None else store_file(store)
        self._planner: Planner | None = None
        self._changed: list[Run] = []
        with self._turn():
            pass

    def ask(self) -> Request | None:
        """The next run to make. None when the budget is spent, or results must come in first."""
        with self._turn() as planner:
            record = planner.record
            if record.state.asked == len(record.runs):
                self._changed += planner.extend(self._finished(record))
            if record.state.asked == len(record.runs):
                return None
            record.state.asked += 1
            return self._request(record.runs[record.state.asked - 1])

    def tell(self, run: Request | int, responses: Any, *, host: str = "") -> None:
        """Give a run's result: a number, a dict of responses, or None or an exception if it failed.

        Name the `host` if times from unlike machines are tuned. Telling the same again is harmless.
        """
        with self._turn() as planner:
            record, number = planner.record, run.number if isinstance(run, Request) else run
            known = isinstance(number, Integral) and 0 <= number < record.state.asked
            own = record.runs[number] if known else None
            if own is None or (isinstance(run, Request) and run.seed != own.call.seed):
                raise SpecError(f"This study has not asked for {run!r}. Tell what `ask` returned.")
            told = replace(own)
            accept(record, told, replace(self._outcome(responses), host=str(host)))
            if own.outcome and told.outcome and _gist(own.outcome) != _gist(told.outcome):
                raise SpecError(f"Run {number} has another result already. Tell each run once.")
            own.outcome = own.outcome or told.outcome
            self._changed.append(own)
            if self._finished(record) == len(record.runs) >= planner.limit(len(record.runs)):
                self._changed += planner.extend(len(record.runs))

    @property
    def pending(self) -> list[Request]:
        """The runs that were asked for and have no result, such as those lost in a restart."""
        with self._turn() as planner:
            asked = planner.record.runs[: planner.record.state.asked]
            return [self._request(run) for run in asked if run.outcome is None]

    @property
    def finished(self) -> bool:
        """Whether every run of the budget has been told."""
        with self._turn() as planner:
            return planner.stage.finished

    def result(self) -> Result:
        """The result by what has been told so far."""
        with self._turn() as planner:
            return Result(deepcopy(planner.record))

    def _request(self, run: Run) -> Request:
        call = run.call
        instance = self._plan.instances[call.instance]
        return Request(run.number, dict(call.config), instance, call.seed, call.phase)

    def _outcome(self, responses: Any) -> Outcome:
        if responses is None or isinstance(responses, BaseException):
            cause = "" if responses is None else f": {type(responses).__name__}: {responses}"
            return Outcome("crashed", {}, f"The run was told to have failed{cause}."[:500])
        objective = self._plan.setup.objective
        if not isinstance(responses, Mapping):
            responses = {objective.response or "cost": responses}
        needed = objective.parts if objective.response else responses.keys() & {"cost"}
        for name in needed:
            # Unlike a target, the caller can mend a slip and tell again.
            if not hasattr(value := responses.get(name, ""), "__float__") and value is not None:
                raise SpecError(
                    f"{name!r} must be a number, or None if the run failed; it is {value!r:.80}."
                )
        return judged(responses, {}, objective.response)

    @staticmethod
    def _finished(record: Record) -> int:
        return next((run.number for run in record.runs if not run.outcome), len(record.runs))

    @contextmanager
    def _turn(self) -> Iterator[Planner]:
        """The study as it stands, to ourselves. What is changed is stored."""
        with self._lock:
            self._changed = []
            if self._path is None:
                self._planner = self._planner or self._opened(None)
                yield self._planner
                self._stamp(self._planner.record)
                return
            with closing(Store(self._path, TURN)) as store:
                planner, self._planner = self._planner, None
                if fresh := planner is None or store.state() != planner.record.state:
                    planner = self._opened(store.load())
                assert planner is not None
                before = planner.record.state.asked, planner.stage.finished, planner.stage.answer
                yield planner
                record, stage = planner.record, planner.stage
                if (
                    fresh
                    or self._changed
                    or before != (record.state.asked, stage.finished, stage.answer)
                ):
                    self._stamp(record)
                    store.save(record, self._changed, setup=fresh)
                # After an error, the next turn begins again from the store.
                self._planner = planner

    @staticmethod
    def _stamp(record: Record) -> None:
        now, state = time.time(), record.state
        state.seconds += max(now - (state.told_at or now), 0)
        state.told_at = now

    def _opened(self, stored: Record | None) -> Planner:
        if stored and stored.setup.target != self._plan.setup.target:
            raise StoreError(f"{self._path} holds a study that doetune runs. Name another place.")
        record = resumed(stored, self._plan.setup, self._path, keep_runs=False)
        note_software(record)
        planner = Planner(record, self._plan.budget, 1, "impatient")
        # A lowered budget takes back what has not been asked for.
        record.truncate(max(planner.limit(0), record.state.asked))
        return planner


def _gist(outcome: Outcome) -> tuple[bool, dict[str, float]]:
    return outcome.ok, outcome.responses if outcome.ok else {}
