"""The one loop: propose, store, run, store."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from doetune.errors import TargetError
from doetune.execution.executors import Executor
from doetune.runs import Outcome, Run
from doetune.store.database import Store
from doetune.store.record import Record
from doetune.study.outage import PATIENCE_WITH_DEFAULT, PATIENCE_WITHOUT, Watch
from doetune.study.outcomes import accept, note_software
from doetune.study.planner import Schedule, lag
from doetune.study.progress import Progress
from doetune.study.wording import call_text, describe_run
from doetune.text import duration

TICK = 0.25
# How many seconds past a budget in time the first good run is waited for.
GRACE = 60.0


class Loop:
    """Runs a study on from its stored runs.

    Proposals are committed before they start, and outcomes before their worker gets its next run,
    so a kill loses only the runs in flight. `on_first_success` is called before that is committed.
    """

    def __init__(
        self,
        record: Record,
        store: Store,
        executor: Executor,
        planner: Schedule,
        progress: Progress,
        on_first_success: Callable[[], None],
    ) -> None:
        self.record, self.store, self.executor, self.progress = record, store, executor, progress
        self.on_first_success = on_first_success
        self.planner = planner
        self.watch = Watch(record.runs, lag(planner.workers))
        # When each run in flight began, on the study's clock.
        self.flying: dict[int, float] = {}
        self.next = 0
        # Failures that ended after, or beside, the last run that worked, whatever their numbers.
        self.suspects: deque[list[int]] = deque([[]], maxlen=planner.workers)
        self.origin = time.monotonic() - record.state.seconds

    def run(self) -> None:
        record, stage = self.record, self.planner.stage
        record.state.stopped = ""
        if not stage.finished:
            self.follow_workers()
            note_software(record)
            record.state.workers = list(
                dict.fromkeys([*record.state.workers, self.planner.workers])
            )
        self.store.save(record, setup=True)
        while not stage.finished:
            self.check_for_outage()
            self.follow_workers()
            while len(self.flying) < self.executor.workers and (run := self.take()):
                self.flying[run.number] = time.monotonic() - self.origin
                self.executor.submit(run.number, run.call)
            if self.flying:
                self.keep(self.executor.collect(TICK))
            elif not stage.finished:
                self.stop(0)
            self.progress.update(record, self.watch.advance(), self.planner.total)
            if self.planner.out_of_time and self.flying:
                self.end_overtime()
        self.store.save(record)

    def follow_workers(self) -> None:
        """Plan for as many workers as there have been, since a cluster may grow."""
        if (workers := self.executor.workers) > self.planner.workers:
            self.planner.workers, self.watch.lag = workers, lag(workers)
            self.suspects = deque(self.suspects, maxlen=workers)
            self.record.state.workers[-1:] = [workers]

    def take(self) -> Run | None:
        """The next run to start, if there is one yet."""
        runs, finished = self.record.runs, self.watch.advance()
        while self.next < len(runs) and runs[self.next].outcome:
            self.next += 1
        # Only a forecast that has shrunk, or a lowered budget, leaves proposals past the limit.
        past = self.planner.limit(finished) <= self.next < len(runs)
        if past and not any(run.outcome for run in runs[self.next :]):
            self.record.truncate(self.next)
        if self.next == len(runs):
            if not (added := self.planner.extend(finished)):
                return None
            self.store.save(self.record, added)
        if self.watch.must_wait(self.next):
            return None
        run = runs[self.next]
        run.control = self.watch.control(self.next)
        self.next += 1
        return run

    def keep(self, outcomes: dict[int, Outcome]) -> None:
        record, state = self.record, self.record.state
        state.seconds = time.monotonic() - self.origin
        unsettled = state.response is None
        for number, outcome in outcomes.items():
            run = record.runs[number]
            accept(record, run, outcome)
            del self.flying[number]
            if run.sound:
                self.suspects.append([])
            else:
                self.suspects[-1].append(number)
            if number == 0 and run.failed:
                failure = describe_run(record.setup, record.runs[0])
                self.progress.warn(f"The first run failed; trying others.\n{failure}")
        if first_success := unsettled and state.response is not None:
            self.on_first_success()
        if outcomes:
            self.store.save(record, [record.runs[each] for each in outcomes], setup=first_success)

    def end_overtime(self) -> None:
        """Time is up, and runs are in flight. Say so if one of them seems to hang."""
        record, state = self.record, self.record.state
        budget = self.planner.stage.budget.seconds or 0
        number, began = next(iter(self.flying.items()))
        slow = (
            f"A run had not ended after {duration(state.seconds - began)}, when the time was up. "
            f"A timeout would end such runs: {call_text(record.setup, record.runs[number])}"
        )
        if state.response:
            if state.seconds - began > max(budget / 4, 1):
                state.notes.append(slow)
            self.abandon()
        elif state.seconds >= budget + GRACE:
            state.stopped = f"No run succeeded within the budget, so nothing can be tuned.\n{slow}"
            self.store.save(record)
            raise TargetError(state.stopped)

    def abandon(self) -> None:
        """End the runs in flight, and close the gaps that they leave."""
        self.executor.close()
        self.flying.clear()
        runs, first = self.record.runs, self.watch.advance()
        kept = [run for run in runs[first:] if run.outcome]
        self.record.truncate(first)
        runs += [replace(run, number=number) for number, run in enumerate(kept, start=first)]
        self.next = len(runs)
        self.store.save(self.record, runs[first:])

    def check_for_outage(self) -> None:
        with_default = self.record.setup.space.default is not None
        patience = PATIENCE_WITH_DEFAULT if with_default else PATIENCE_WITHOUT
        start = self.watch.outage_start(patience << self.record.state.false_starts)
        if start is not None:
            self.stop(start)

    def stop(self, start: int) -> NoReturn:
        """Take back the failures from run `start` on, and all that was planned in their light."""
        record = self.record
        failed = [run for run in record.runs[start:] if run.outcome]
        if start:
            example = next(run for run in reversed(failed) if run.control)
            cause = (
                f"Runs that used to work now fail: the last {len(failed)} failed, repeats of good "
                "runs among them. They are not held against their settings. Mend the cause, and "
                "run the same command to go on."
            )
        else:
            example = failed[0]
            record.state.false_starts += 1
            cause = (
                f"Every run failed ({len(failed)} tried), so nothing can be tuned. Mend the cause "
                "below and run again. If good settings are just rare, running again as it is "
                "tries twice as many."
            )
        record.state.stopped = f"{cause}\n{describe_run(record.setup, example)}"
        voided = {number for group in self.suspects for number in group}
        earliest = min([start, *voided])
        later = [each.first for each in record.rounds if each.first > max(earliest, start - 1)]
        stage = record.stages[-1]
        if stage.answered_at and stage.answered_at > max(earliest, start - 1, stage.first):
            later.append(stage.answered_at)
            stage.answer = stage.answered_at = None
        record.truncate(max(min(later, default=len(record.runs)), stage.first))
        again = [run for run in record.runs if run.number >= start or run.number in voided]
        for run in again:
            run.outcome = run.control = None
        self.store.save(record, again)
        raise TargetError(record.state.stopped)
