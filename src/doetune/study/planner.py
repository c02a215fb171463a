"""What a study does next: search, fix its answer, validate, or end. It keeps to the budget."""

import math
import time
from contextlib import AbstractContextManager
from dataclasses import astuple, replace
from itertools import pairwise
from typing import Any, Literal, Protocol, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from doetune.objective import Objective
from doetune.runs import BARE_RESPONSE, DEVIATION, Config, Proposal, Run
from doetune.store.record import Budget, Record, Round, Stage
from doetune.strategies import build_strategy
from doetune.strategies.base import History, Strategy, draw_seed
from doetune.study.speeds import host_factors
from doetune.study.validation import GENERALISE_FROM, propose_validation, validation_runs

_THREADS = ThreadpoolController()
# The share of a budget in time that validation gets, even if the search or its answer ran late.
LEAST_VALIDATION = 0.03

type Pace = Literal["repeatable", "eager", "impatient"]
# The share of the search that may still be out when the answer is fixed.
_UNAWAITED: dict[Pace, float] = {"repeatable": 0, "eager": 0.02, "impatient": 0.5}


def one_thread() -> AbstractContextManager[object]:
    """One BLAS thread gives the same numbers on any number of cores, and leaves them free."""
    return cast(AbstractContextManager[object], _THREADS.limit(limits=1, user_api="blas"))


def lag(workers: int) -> int:
    """How many runs may have started since the oldest one that is usually still under way."""
    return 2 * (workers - 1)


def objective_of(record: Record) -> Objective:
    """The study's objective, with the name of its response once that is known."""
    objective = record.setup.objective
    if record.setup.instances[0].best_known is not None:
        return replace(objective, response=DEVIATION, maximize=False)
    return replace(objective, response=objective.response or record.state.response or BARE_RESPONSE)


def levelled_objective(record: Record) -> Objective:
    """The objective, with what the runs so far say of the hosts' speeds."""
    objective = objective_of(record)
    timed = next((name for name, part in objective.parts.items() if part.timed), None)
    return replace(objective, slowness=host_factors(record.runs, timed)) if timed else objective


def strategy_of(record: Record) -> Strategy:
    return build_strategy(**record.setup.strategy)


def history_of(record: Record) -> History:
    """The whole search, as a strategy may see it."""
    setup = record.setup
    train = [at for at, each in enumerate(setup.instances) if each.role == "train"]
    order = np.random.default_rng([setup.seed, 0, 5]).permutation(train).tolist()
    known = (setup.space, levelled_objective(record), order, setup.seed, setup.deterministic)
    return History(*known, record.runs, len(record.runs), 0, 0, _memo(record), start=setup.start)


def _memo(record: Record) -> dict[str, Any]:
    return record.rounds[-1].memo if record.rounds else {}


def recommend(record: Record) -> Config:
    """The best settings by the runs so far, of which one must have succeeded."""
    with one_thread():
        return strategy_of(record).recommend(history_of(record))


class Schedule(Protocol):
    """What the loop asks of a planner. `Planner` says what each member means."""

    workers: int
    stage: Stage

    @property
    def out_of_time(self) -> bool: ...

    def total(self, finished: int) -> int: ...

    def limit(self, finished: int) -> int: ...

    def extend(self, finished: int) -> list[Run]: ...


class Planner:
    """Adds proposals to a record.

    At a `repeatable` pace, a proposal sees only the runs that were proposed a fixed lag earlier. It
    is then the same in whatever order they finish, and workers need not stand idle at the end of a
    batch. An `eager` proposal sees whatever has finished, and waits for nothing. An `impatient`
    planner also fixes the answer with many runs outstanding, since they may never end.
    """

    def __init__(
        self, record: Record, budget: Budget, workers: int, pace: Pace = "repeatable"
    ) -> None:
        self.record, self.workers, self._pace = record, workers, pace
        self.strategy = strategy_of(record)
        self._history = replace(history_of(record), forecast=budget.forecast)
        # The runs' time, summed up to each of the first runs that are all finished.
        self._charged = [0.0]
        self._exhausted = False
        self._validating_until = 0.0
        self._started = (sum(run.outcome is not None for run in record.runs), record.state.seconds)
        stages = record.stages
        closed = stages and stages[-1].answer is not None and stages[-1].budget != budget
        if not stages or (closed and self._has_room(budget)):
            stages.append(Stage(len(record.runs), budget))
        self.stage = stages[-1]
        if not self.stage.finished:
            self.stage.budget = budget

    def _has_room(self, budget: Budget) -> bool:
        runs = self.record.runs
        used = len(runs), self.record.state.seconds, sum(run.charge for run in runs)
        return all(
            limit is None or limit > own for limit, own in zip(astuple(budget), used, strict=True)
        )

    def total(self, finished: int) -> int:
        """The runs of the whole study; for a budget in time, a forecast from the pace so far."""
        budget, ahead = self.stage.budget, []
        if not budget.forecast:
            return budget.runs or 0
        later = [run for run in self.record.runs[finished:] if run.outcome]
        made = finished + len(later)
        if not made:
            ahead.append(20.0 * self.workers)
        if made and budget.seconds:
            seconds = self.record.state.seconds
            runs, since = self._started if made > self._started[0] + self.workers else (0, 0.0)
            ahead.append((self._deadline - seconds) * (made - runs) / max(seconds - since, 1e-3))
        if made and budget.target_seconds:
            for run in self.record.runs[len(self._charged) - 1 : finished]:
                self._charged.append(self._charged[-1] + run.charge)
            spent = self._charged[finished] + sum(run.charge for run in later)
            # Later runs are mostly quicker, so the first half says little of those to come.
            recent = (spent - self._charged[finished // 2]) / (made - finished // 2)
            ahead.append((budget.target_seconds - spent) / max(recent, 1e-6))
        foreseen = made + max(math.floor(min(ahead)), 0)
        # After a stall, the pace so far is too gloomy for the first pairs.
        if self.record.state.seconds < self._validating_until and not budget.target_seconds:
            foreseen = max(foreseen, (self.stage.answered_at or 0) + 2 * GENERALISE_FROM)
        return min(foreseen, budget.runs or foreseen)

    def limit(self, finished: int) -> int:
        """The number at which the runs of the present part, search or validation, end."""
        total = self.total(finished)
        if self.stage.answer is not None:
            return total
        return max(total - validation_runs(self.record.setup, total), self.stage.first, 1)

    @property
    def out_of_time(self) -> bool:
        return self.stage.budget.seconds is not None and self.record.state.seconds >= self._deadline

    @property
    def _deadline(self) -> float:
        return max(self.stage.budget.seconds or 0, self._validating_until)

    def extend(self, finished: int) -> list[Run]:
        """Add the next runs, given that the first `finished` are done and none is left to start.

        Nothing is added while outcomes are awaited, or when the stage has ended.
        """
        record, stage = self.record, self.stage
        count = len(record.runs)
        if stage.answer is None:
            limit = self.limit(finished)
            if count < limit and not self._exhausted:
                hasty = self._pace != "repeatable" and not self.strategy.sequential
                blind = 0 if hasty or self.strategy.sequential else lag(self.workers)
                if finished < count - blind and not hasty:
                    return []
                if proposals := self._search(limit, count - blind):
                    return record.add(proposals)
                self._exhausted = True
            if self._awaits(finished) or not any(run.ok for run in record.runs):
                return []
            previous = record.stages[-2].answer if stage.first == count else None
            began = time.monotonic()
            stage.answer, stage.answered_at = previous or self._answer(), count
            now = record.state.seconds + time.monotonic() - began
            if stage.budget.seconds:
                self._validating_until = now + LEAST_VALIDATION * stage.budget.seconds
        proposals = self._validation(self.total(finished) - count)
        stage.finished = not proposals and finished == count
        return record.add(proposals)

    def _awaits(self, finished: int) -> bool:
        """Whether the answer must wait for more of the search's outcomes."""
        lacking = sum(
            run.outcome is None for run in self.record.runs[max(finished, self.stage.first) :]
        )
        share = _UNAWAITED[self._pace]
        # Validation is the only reason to hurry, and of timed runs the last are not the typical.
        timed = any(part.timed for part in self.record.setup.objective.parts.values())
        if self.record.setup.space.default is None or (timed and self._pace == "eager"):
            share = 0
        return lacking > share * (len(self.record.runs) - self.stage.first)

    def _search(self, limit: int, visible: int) -> list[Proposal]:
        record, count = self.record, len(self.record.runs)
        room = limit - count
        if self.stage.budget.forecast:
            room = min(room, max(count, 4 * self.workers))
        history = self._view(visible, limit, room)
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
        now: dict[str, Any] = {
            "objective": levelled_objective(record),
            "memo": _memo(record),
            "room": room,
        }
        now |= {"workers": self.workers, "capping": self._pace != "impatient"}
        return replace(self._history, visible=max(visible, 0), budget=limit - validated, **now)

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
        if self.stage.budget.forecast:
            room = 2 * min(room // 2, 500)
        return propose_validation(record.setup, answer, earlier, len(record.runs), room)
