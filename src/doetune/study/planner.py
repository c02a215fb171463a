"""What a study does next: search, fix its answer, validate, or end. It keeps to the budget."""

import math
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from doetune.objective import Objective
from doetune.runs import BARE_RESPONSE, DEVIATION, Config, Proposal, Run
from doetune.store.record import Budget, Record, Round, Stage
from doetune.strategies import build_strategy
from doetune.strategies.base import History, Strategy, draw_seed
from doetune.study.validation import propose_validation, validation_runs

_THREADS = ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """One BLAS thread gives the same numbers on any number of cores, and leaves them free."""
    return cast(AbstractContextManager[object], _THREADS.limit(limits=1, user_api="blas"))


def objective_of(record: Record) -> Objective:
    """The study's objective, with the name of its response once that is known."""
    objective = record.setup.objective
    if record.setup.instances[0].best_known is not None:
        return replace(objective, response=DEVIATION, maximize=False)
    return replace(objective, response=objective.response or record.state.response or BARE_RESPONSE)


def strategy_of(record: Record) -> Strategy:
    return build_strategy(**record.setup.strategy)


def history_of(record: Record) -> History:
    """The whole search, as a strategy may see it."""
    setup = record.setup
    train = [at for at, each in enumerate(setup.instances) if each.role == "train"]
    order = np.random.default_rng([setup.seed, 0, 5]).permutation(train).tolist()
    known = (setup.space, objective_of(record), order, setup.seed, setup.deterministic)
    return History(*known, record.runs, len(record.runs), 0, 0, _memo(record), start=setup.start)


def _memo(record: Record) -> dict[str, Any]:
    return record.rounds[-1].memo if record.rounds else {}


def recommend(record: Record) -> Config:
    """The best settings by the runs so far, of which one must have succeeded."""
    with one_thread():
        return strategy_of(record).recommend(history_of(record))


class Schedule(Protocol):
    """What the loop asks of a planner. `Planner` says what each member means."""

    lag: int
    stage: Stage

    @property
    def out_of_time(self) -> bool: ...

    def total(self, finished: int) -> int: ...

    def limit(self, finished: int) -> int: ...

    def extend(self, finished: int) -> list[Run]: ...


class Planner:
    """Adds proposals to a record.

    A proposal sees only the runs that were proposed at least `lag` places earlier. It is then the
    same in whatever order they finish, and workers need not stand idle at the end of a batch.
    """

    def __init__(self, record: Record, budget: Budget, workers: int) -> None:
        self.record, self.workers = record, workers
        self.lag = 2 * (workers - 1)
        self.strategy = strategy_of(record)
        self._blind = 0 if self.strategy.sequential else self.lag
        self._history = replace(
            history_of(record), workers=workers, forecast=budget.seconds is not None
        )
        self._exhausted = False
        self._started = (sum(run.outcome is not None for run in record.runs), record.state.seconds)
        stages = record.stages
        closed = stages and stages[-1].answer is not None and stages[-1].budget != budget
        if not stages or (closed and self._has_room(budget)):
            stages.append(Stage(len(record.runs), budget))
        self.stage = stages[-1]
        if not self.stage.finished:
            self.stage.budget = budget

    def _has_room(self, budget: Budget) -> bool:
        if budget.seconds is not None:
            return budget.seconds > self.record.state.seconds
        return (budget.runs or 0) > len(self.record.runs)

    def total(self, finished: int) -> int:
        """The runs of the whole study; for a budget in time, a forecast from the pace so far."""
        budget, seconds = self.stage.budget, self.record.state.seconds
        if budget.seconds is None:
            return budget.runs or 0
        if not finished:
            return 20 * self.workers
        runs, since = self._started if finished > self._started[0] + self.workers else (0, 0.0)
        pace = (finished - runs) / max(seconds - since, 1e-3)
        return finished + max(math.floor((budget.seconds - seconds) * pace), 0)

    def limit(self, finished: int) -> int:
        """The number at which the runs of the present part, search or validation, end."""
        total = self.total(finished)
        if self.stage.answer is not None:
            return total
        return max(total - validation_runs(self.record.setup, total), self.stage.first, 1)

    @property
    def out_of_time(self) -> bool:
        seconds = self.stage.budget.seconds
        return seconds is not None and self.record.state.seconds >= seconds

    def extend(self, finished: int) -> list[Run]:
        """Add the next runs, given that the first `finished` are done and none is left to start.

        Nothing is added while outcomes are awaited, or when the stage has ended.
        """
        record, stage = self.record, self.stage
        count = len(record.runs)
        if stage.answer is None:
            limit = self.limit(finished)
            if count < limit and not self._exhausted:
                if finished < count - self._blind:
                    return []
                if proposals := self._search(limit):
                    return record.add(proposals)
                self._exhausted = True
            if finished < count or not any(run.ok for run in record.runs):
                return []
            previous = record.stages[-2].answer if stage.first == count else None
            stage.answer, stage.answered_at = previous or self._answer(), count
        proposals = self._validation(self.total(finished) - count)
        stage.finished = not proposals and finished == count
        return record.add(proposals)

    def _search(self, limit: int) -> list[Proposal]:
        record, count = self.record, len(self.record.runs)
        room = limit - count
        if self.stage.budget.seconds is not None:
            room = min(room, max(count, 4 * self.workers))
        history = self._view(count - self._blind, limit, room)
        if not count and (default := record.setup.space.default) is not None:
            return [Proposal(default, history.instances[0], draw_seed(history.rng), "screening")]
        with one_thread():
            batch = self.strategy.propose(history)
        record.state.trace = batch.trace
        news = [(each.leader, each.memo) for each in record.rounds[-1:]] != [
            (batch.leader, batch.memo)
        ]
        if batch.proposals and news:
            record.rounds.append(Round(count, batch.leader, batch.memo))
        return batch.proposals

    def _view(self, visible: int, limit: int, room: int) -> History:
        record = self.record
        stages = pairwise(record.stages)
        validated = sum(later.first - (each.answered_at or later.first) for each, later in stages)
        now = {"objective": objective_of(record), "memo": _memo(record), "room": room}
        return replace(self._history, visible=max(visible, 0), budget=limit - validated, **now)  # type: ignore[arg-type]

    def _answer(self) -> Config:
        history = self._view(len(self.record.runs), 0, 0)
        with one_thread():
            if self.strategy.sequential:
                self.record.state.trace = self.strategy.propose(history).trace
            return self.strategy.recommend(history)

    def _validation(self, room: int) -> list[Proposal]:
        record, answer = self.record, self.stage.answer
        if record.setup.space.default is None or answer is None or room <= 0:
            return []
        earlier = [
            run
            for run in record.runs
            if run.proposal.phase == "validation" and record.stages[run.stage].answer == answer
        ]
        if self.stage.budget.seconds is not None:
            room = 2 * min(room // 2, 500)
        return propose_validation(record.setup, answer, earlier, len(record.runs), room)
